/*
 * A listener's certificate, key and client CA. Each new connection gets what the files hold at that
 * moment, and keeps it to its end. Files that cannot be used leave the last good ones in force.
 */
#ifndef EXTENDER_HTTP_TLS_H
#define EXTENDER_HTTP_TLS_H

#include <gnutls/gnutls.h>

#include "extender/http/listener.h"

struct tls;
struct tls_keys;

/* The settings must outlive the result. */
int tls_open(const struct listener_tls *settings, struct tls **out, struct error *err);
/* Takes NULL. */
void tls_close(struct tls *tls);

/* Call before the handshake, from one thread at a time. Release the result when the session ends.
 */
struct tls_keys *tls_attach(struct tls *tls, gnutls_session_t session);
/* Takes NULL. */
void tls_keys_release(struct tls_keys *keys);
/* Call after the handshake, which by itself lets any client in. */
int tls_check_client(const struct tls *tls, gnutls_session_t session, struct error *err);

#endif
