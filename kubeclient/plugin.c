#include "kubeclient/plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"

#define TIMEOUT_MS 60000
#define EXIT_POLL_MS 10
#define OUTPUT_MAX_BYTES MIB

static const char *const status_keys[KUBE_SECRET_COUNT] = {
	[KUBE_CERTIFICATE] = "clientCertificateData",
	[KUBE_KEY] = "clientKeyData",
	[KUBE_TOKEN] = "token",
};

static bool is_overridden(const struct kube_plugin *plugin, const char *variable)
{
	for (size_t i = 0; i < plugin->variable_count; i++) {
		if (strncmp(plugin->variables[i], variable, strcspn(variable, "=") + 1) == 0)
			return true;
	}
	return false;
}

/* The strings are borrowed. */
static char **make_environment(const struct kube_plugin *plugin)
{
	char **variables = NULL;
	size_t count = 0;

	for (char **variable = environ; *variable != NULL; variable++) {
		if (!is_overridden(plugin, *variable))
			*ARRAY_PUSH(variables, count) = *variable;
	}
	for (size_t i = 0; i < plugin->variable_count; i++)
		*ARRAY_PUSH(variables, count) = plugin->variables[i];
	*ARRAY_PUSH(variables, count) = NULL;
	return variables;
}

/* The plugin shares our standard error, for its prompts, but none of our sockets or signal masks.
 */
static int spawn(const struct kube_plugin *plugin, int output_fd, pid_t *pid, struct error *err)
{
	char **arguments = xcalloc(plugin->argument_count + 1, sizeof(char *));
	char **environment = make_environment(plugin);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;

	memcpy(arguments, plugin->arguments, plugin->argument_count * sizeof(char *));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	if (!plugin->is_interactive)
		posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &signals);

	int problem = posix_spawnp(pid, plugin->arguments[0], &actions, &attributes, arguments,
				   environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	free(environment);
	free(arguments);
	if (problem == ENOENT)
		return error_set(err, "it is not installed, or not on PATH. %s",
				 plugin->install_hint != NULL ? plugin->install_hint
							      : "Install it.");
	return problem == 0 ? 0 : error_set(err, "%s", strerror(problem));
}

/* Reads to the end of the output, and then waits for the exit. */
static int collect(pid_t pid, int output_fd, int cancel_fd, struct buffer *output, int *status,
		   struct error *err)
{
	struct pollfd fds[] = { { output_fd, POLLIN, 0 }, { cancel_fd, POLLIN, 0 } };
	int64_t deadline_ms = clock_now_ms() + TIMEOUT_MS;
	char chunk[4 * KIB];

	while (fds[0].fd >= 0 || waitpid(pid, status, WNOHANG) == 0) {
		int64_t left_ms = deadline_ms - clock_now_ms();

		if (left_ms <= 0)
			return error_set(err, "it did not finish in %d seconds", TIMEOUT_MS / 1000);
		if (poll(fds, COUNT_OF(fds), fds[0].fd >= 0 ? (int)left_ms : EXIT_POLL_MS) <= 0)
			continue;
		if (fds[1].revents != 0)
			return error_set(err, "cancelled");

		ssize_t length = read(output_fd, chunk, sizeof(chunk));

		if (length > 0)
			buffer_append(output, chunk, (size_t)length);
		else
			fds[0].fd = -1;
		if (output->length > OUTPUT_MAX_BYTES)
			return error_set(err, "it printed over %zu KiB", OUTPUT_MAX_BYTES / KIB);
	}
	return 0;
}

static int capture(const struct kube_plugin *plugin, int cancel_fd, struct buffer *output,
		   struct error *err)
{
	int ends[2];
	int status = 0;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, "%s", strerror(errno));

	int rc = spawn(plugin, ends[1], &pid, err);

	close(ends[1]);
	if (rc < 0)
		goto done;
	rc = collect(pid, ends[0], cancel_fd, output, &status, err);
	if (rc < 0) {
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
	} else if (WIFSIGNALED(status)) {
		rc = error_set(err, "it was ended by signal %d", WTERMSIG(status));
	} else if (WEXITSTATUS(status) != 0) {
		rc = error_set(err, "it exited with status %d", WEXITSTATUS(status));
	}
done:
	close(ends[0]);
	return rc;
}

static int read_expiry(const char *text, int64_t *lifetime_ms, struct error *err)
{
	struct tm date = { 0 };
	struct tm zone = { 0 };
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &date);

	if (rest != NULL)
		rest = strptime(rest + strspn(rest, ".0123456789"), "%z", &zone);
	if (rest == NULL || *rest != '\0')
		return error_set(err, "expirationTimestamp \"%s\" is not an RFC 3339 time", text);
	*lifetime_ms = ((int64_t)timegm(&date) - zone.tm_gmtoff - time(NULL)) * 1000;
	return 0;
}

static int read_status(const json_t *status, char **secrets, int64_t *lifetime_ms,
		       struct error *err)
{
	const char *expiry = JSON_TEXT(status, "expirationTimestamp");

	for (size_t i = 0; i < KUBE_SECRET_COUNT; i++) {
		const char *text = status_keys[i] != NULL ? JSON_TEXT(status, status_keys[i]) : "";

		if (*text != '\0')
			secrets[i] = xstrdup(text);
	}
	if ((secrets[KUBE_CERTIFICATE] == NULL) != (secrets[KUBE_KEY] == NULL))
		return error_set(err,
				 "it gave only one of clientCertificateData and clientKeyData");
	if (secrets[KUBE_TOKEN] == NULL && secrets[KUBE_KEY] == NULL)
		return error_set(err, "it gave neither a token nor a client certificate");
	return *expiry != '\0' ? read_expiry(expiry, lifetime_ms, err) : 0;
}

int kube_plugin_run(const struct kube_plugin *plugin, int cancel_fd,
		    char *secrets[static KUBE_SECRET_COUNT], int64_t *lifetime_ms,
		    struct error *err)
{
	struct buffer output = { 0 };
	json_t *credential = NULL;
	int rc = capture(plugin, cancel_fd, &output, err);

	if (rc < 0)
		goto done;
	/* The parser's own message would quote the output, which may be a secret. */
	credential = json_parse(buffer_text(&output), output.length, err);
	if (strcmp(JSON_TEXT(credential, "kind"), "ExecCredential") != 0)
		rc = error_set(err, "what it printed is not an ExecCredential in JSON");
	else
		rc = read_status(JSON_AT(credential, "status"), secrets, lifetime_ms, err);
done:
	json_decref(credential);
	buffer_free(&output);
	return rc < 0 ? error_wrap(err, "credential plugin %s", plugin->arguments[0]) : 0;
}
