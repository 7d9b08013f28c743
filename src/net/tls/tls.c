/* The gateway's two ends of TLS: a server to the box, and a verifying client to the real host. */
#include "net/tls/tls.h"

enum { MAX_KEPT_CERTIFICATES = 256, READ_AHEAD_BYTES = 64 << 10 };

static X509 *read_certificate(const struct openssl *lib, struct bytes der)
{
	return lib->d2i_X509(NULL, &(const unsigned char *){ (void *)der.data }, (long)der.length);
}

static SSL_CTX *new_context(const struct openssl *lib)
{
	SSL_CTX *context = lib->SSL_CTX_new(lib->TLS_method());

	if (!context ||
	    !lib->SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL) ||
	    !lib->SSL_CTX_set_num_tickets(context, 0) ||
	    !lib->SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
						    "TLS_CHACHA20_POLY1305_SHA256"))
		return NULL;
	/* HTTP's own framing shows where a message was cut short. */
	lib->SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION |
						  SSL_OP_NO_TICKET |
						  SSL_OP_CIPHER_SERVER_PREFERENCE);
	lib->SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
	lib->SSL_CTX_ctrl(context, SSL_CTRL_SET_READ_AHEAD, 1, NULL);
	lib->SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD_BYTES);
	return context;
}

bool tls_open_client(struct tls *tls, const struct keyring *keyring)
{
	static const unsigned char protocols[] = "\10http/1.1";
	const struct openssl *lib = &tls->lib;
	SSL_CTX *context = new_context(lib);

	if (!context ||
	    lib->SSL_CTX_set_alpn_protos(context, protocols, sizeof(protocols) - 1) != 0)
		return false;
	lib->SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	tls->keyring = keyring;
	tls->to_server = context;
	return true;
}

int tls_open(struct tls *tls, const struct keyring *keyring, struct error *err)
{
	const struct openssl *lib = &tls->lib;

	if (openssl_load(&tls->lib, err) < 0)
		return -1;
	tls->issuer.certificate = read_certificate(lib, keyring->ca_certificate);
	tls->issuer.key = lib->d2i_AutoPrivateKey(
		NULL, &(const unsigned char *){ (void *)keyring->ca_key.data },
		(long)keyring->ca_key.length);
	if (!tls->issuer.certificate || !tls->issuer.key || !(tls->key = openssl_new_key(lib)) ||
	    !(tls->to_box = new_context(lib)) || !tls_open_client(tls, keyring))
		return fail(err, "cannot set up TLS: %s", openssl_reason(lib));
	return 0;
}

static SSL *keep_if(const struct tls *tls, SSL *ssl, bool is_ready)
{
	if (!is_ready)
		tls->lib.SSL_free(ssl);
	return is_ready ? ssl : NULL;
}

SSL *tls_accept(struct tls *tls, const char *host)
{
	const struct openssl *lib = &tls->lib;
	X509 *kept = table_get(&tls->certificates, host);
	X509 *certificate = kept ? kept : openssl_certify(lib, &tls->issuer, tls->key, host);
	SSL *ssl = must_have(lib->SSL_new(tls->to_box));
	bool is_ready = certificate && lib->SSL_use_certificate(ssl, certificate) == 1 &&
			lib->SSL_use_PrivateKey(ssl, tls->key) == 1;

	if (!kept && tls->certificates.count < MAX_KEPT_CERTIFICATES)
		table_put(&tls->arena, &tls->certificates, host, certificate);
	else if (!kept)
		lib->X509_free(certificate);
	lib->SSL_set_accept_state(ssl);
	return keep_if(tls, ssl, is_ready);
}

/* Parsing the trusted roots is the slowest part of TLS set-up, so it waits for the first server. */
static void add_roots(struct tls *tls)
{
	const struct openssl *lib = &tls->lib;

	ARRAY_EACH(der, &tls->keyring->roots) {
		X509 *root = read_certificate(lib, *der);

		/* A root that cannot be parsed is skipped, which only narrows what is trusted. */
		if (root)
			lib->X509_STORE_add_cert(lib->SSL_CTX_get_cert_store(tls->to_server), root);
		lib->X509_free(root);
	}
	lib->ERR_clear_error();
	tls->has_roots = true;
}

SSL *tls_connect(struct tls *tls, const char *host)
{
	const struct openssl *lib = &tls->lib;
	SSL *ssl = must_have(lib->SSL_new(tls->to_server));

	if (!tls->has_roots)
		add_roots(tls);
	lib->SSL_set_connect_state(ssl);
	lib->SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
					    X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
	return keep_if(tls, ssl,
		       lib->SSL_set1_host(ssl, host) == 1 &&
			       (host_is_address(host) ||
				lib->SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME,
					      TLSEXT_NAMETYPE_host_name, (char *)host) == 1));
}
