#include "extender/http/tls.h"

#include <gnutls/x509.h>
#include <stdatomic.h>
#include <string.h>

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"

#define PEM_BYTES_MAX MIB

enum {
	CERTIFICATE,
	KEY,
	CLIENT_CA,
	PEM_COUNT
};

struct tls_keys {
	atomic_uint users;
	gnutls_certificate_credentials_t credentials;
	struct buffer pems[PEM_COUNT];
};

struct tls {
	const struct listener_tls *settings;
	struct tls_keys *current;
	struct error last_fault; /* so that each is logged once */
};

void tls_keys_release(struct tls_keys *keys)
{
	if (keys == NULL || --keys->users > 0)
		return;
	if (keys->credentials != NULL)
		gnutls_certificate_free_credentials(keys->credentials);
	for (int i = 0; i < PEM_COUNT; i++)
		buffer_free(&keys->pems[i]);
	free(keys);
}

static int read_pems(const struct listener_tls *settings, struct tls_keys *keys, struct error *err)
{
	const char *paths[PEM_COUNT] = { [CERTIFICATE] = settings->certificate_file,
					 [KEY] = settings->key_file,
					 [CLIENT_CA] = settings->client_ca_file };

	for (int i = 0; i < PEM_COUNT; i++) {
		if (paths[i] != NULL && file_read(paths[i], PEM_BYTES_MAX, &keys->pems[i], err) < 0)
			return -1;
	}
	return 0;
}

static bool same_pems(const struct tls_keys *a, const struct tls_keys *b)
{
	for (int i = 0; i < PEM_COUNT; i++) {
		if (!text_equal(buffer_text(&a->pems[i]), buffer_text(&b->pems[i])))
			return false;
	}
	return true;
}

static int parse_pems(const struct listener_tls *settings, struct tls_keys *keys, struct error *err)
{
	gnutls_datum_t pems[PEM_COUNT];

	for (int i = 0; i < PEM_COUNT; i++)
		pems[i] = (gnutls_datum_t){ (unsigned char *)buffer_text(&keys->pems[i]),
					    (unsigned)keys->pems[i].length };
	if (gnutls_certificate_allocate_credentials(&keys->credentials) < 0)
		out_of_memory();

	int status = gnutls_certificate_set_x509_key_mem(keys->credentials, &pems[CERTIFICATE],
							 &pems[KEY], GNUTLS_X509_FMT_PEM);
	if (status < 0)
		return error_set(err, "%s and %s are not a PEM certificate and its key: %s",
				 settings->certificate_file, settings->key_file,
				 gnutls_strerror(status));
	if (settings->client_ca_file != NULL &&
	    gnutls_certificate_set_x509_trust_mem(keys->credentials, &pems[CLIENT_CA],
						  GNUTLS_X509_FMT_PEM) <= 0)
		return error_set(err, "%s holds no PEM certificate", settings->client_ca_file);
	return 0;
}

/* Reading the files costs far less than a handshake, and sees every way of replacing them. */
static int refresh(struct tls *tls, struct error *err)
{
	struct tls_keys *keys = xcalloc(1, sizeof(*keys));
	struct tls_keys *old = tls->current;

	keys->users = 1;
	int rc = read_pems(tls->settings, keys, err);

	if (rc < 0 || (old != NULL && same_pems(keys, old)))
		goto done;
	rc = parse_pems(tls->settings, keys, err);
	if (rc < 0)
		goto done;
	if (old != NULL)
		log_info("certificates reloaded", "file", tls->settings->certificate_file);
	tls->current = keys;
	keys = old;
done:
	tls_keys_release(keys);
	return rc;
}

int tls_open(const struct listener_tls *settings, struct tls **out, struct error *err)
{
	struct tls *tls = xcalloc(1, sizeof(*tls));

	tls->settings = settings;
	if (refresh(tls, err) < 0) {
		tls_close(tls);
		tls = NULL;
	}
	*out = tls;
	return tls != NULL ? 0 : -1;
}

void tls_close(struct tls *tls)
{
	if (tls != NULL)
		tls_keys_release(tls->current);
	free(tls);
}

struct tls_keys *tls_attach(struct tls *tls, gnutls_session_t session)
{
	struct error fault = { 0 };

	if (refresh(tls, &fault) < 0 && !text_equal(fault.text, tls->last_fault.text))
		log_error("keeping the old certificates", "error", fault.text);
	tls->last_fault = fault;
	gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->current->credentials);
	/* Asked for and not required, so that a client without one can be told what is wrong. */
	if (tls->settings->client_ca_file != NULL)
		gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
	tls->current->users++;
	return tls->current;
}

static bool has_common_name(const gnutls_datum_t *der, const char *wanted)
{
	gnutls_x509_crt_t certificate;
	char name[256];
	size_t length = sizeof(name);

	if (gnutls_x509_crt_init(&certificate) < 0)
		out_of_memory();
	bool matches = gnutls_x509_crt_import(certificate, der, GNUTLS_X509_FMT_DER) == 0 &&
		       gnutls_x509_crt_get_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, 0,
						     name, &length) == 0 &&
		       length == strlen(wanted) && memcmp(name, wanted, length) == 0;

	gnutls_x509_crt_deinit(certificate);
	return matches;
}

int tls_check_client(const struct tls *tls, gnutls_session_t session, struct error *err)
{
	gnutls_typed_vdata_st purpose = { .type = GNUTLS_DT_KEY_PURPOSE_OID,
					  .data = (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT };
	const char *name = tls->settings->client_name;
	unsigned count = 0;
	unsigned faults = 0;
	const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &count);

	if (chain == NULL || count == 0)
		return error_set(err, "a client certificate is required");
	if (gnutls_certificate_verify_peers(session, &purpose, 1, &faults) < 0 || faults != 0)
		return error_set(err, "the client certificate %s",
				 faults & GNUTLS_CERT_SIGNER_NOT_FOUND ? "is not from --client-ca"
				 : faults & GNUTLS_CERT_EXPIRED        ? "has expired"
				 : faults & GNUTLS_CERT_PURPOSE_MISMATCH
					 ? "is not meant for client authentication"
					 : "is not valid");
	if (name != NULL && !has_common_name(&chain[0], name))
		return error_set(err, "the client certificate's common name is not --client-name");
	return 0;
}
