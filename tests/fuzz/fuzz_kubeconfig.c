/* Kubeconfigs. Parsing opens no file, runs no plugin and contacts nobody. */
#include <strings.h>

#include "kubeclient/kubeconfig.h"
#include "tests/fuzz/target.h"

static bool has(const struct kube_config *config, enum kube_secret secret)
{
	return config->sources[secret].path != NULL || config->sources[secret].text != NULL;
}

static void check_config(const struct kube_config *config)
{
	bool has_plugin = config->plugin.argument_count > 0;
	bool has_credentials = has_plugin || has(config, KUBE_TOKEN) || has(config, KUBE_KEY);

	REQUIRE(strncasecmp(config->server, "http", 4) == 0);
	REQUIRE(!has_credentials || strncasecmp(config->server, "https://", 8) == 0);
	REQUIRE(has(config, KUBE_KEY) == has(config, KUBE_CERTIFICATE));
	REQUIRE(!config->skips_verification || !has(config, KUBE_AUTHORITY));
	REQUIRE(!has_plugin || config->plugin.arguments[0][0] != '\0');
	for (int i = 0; i < KUBE_SECRET_COUNT; i++)
		REQUIRE(config->sources[i].path == NULL || config->sources[i].text == NULL);
	for (size_t i = 0; i < config->plugin.variable_count; i++) {
		const char *equals = strchr(config->plugin.variables[i], '=');

		REQUIRE(equals != NULL && is_utf8(equals));
	}
}

void fuzz(char *text, size_t length)
{
	struct kube_config config;
	struct error err = { 0 };

	if (kubeconfig_parse("folder/config", text, length, &config, &err) == 0)
		check_config(&config);
	else
		REQUIRE(strstr(err.text, "folder/config") == err.text && is_utf8(err.text));
	kube_config_free(&config);
}
