// This server answers the routes / and /app of package site with libh2o, on its own
// event loop and in one thread. It speaks HTTP/1.1 and cleartext HTTP/2.
#define H2O_USE_LIBUV 0
#include <ctype.h>
#include <h2o.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#if H2O_VERSION_MAJOR != 2 || H2O_VERSION_MINOR != 2
#error "the targets are set against libh2o 2.2"
#endif

enum {
	IDLE_TIMEOUT_MS = 120 * 1000, // the default of 10 s would close the idle workloads' connections
	MAX_ACCEPTS = 64,             // in one pass of the loop
	MAX_ESCAPE_SIZE = 6,          // \u00XX
};

#define LITERAL(text) h2o_iovec_init(H2O_STRLIT(text))

static h2o_accept_ctx_t acceptor;

// respond sends body without copying it, so it must last as long as the request.
static int respond(h2o_req_t *req, h2o_iovec_t type, h2o_iovec_t body) {
	static h2o_generator_t no_generator;
	req->res.status = 200;
	req->res.reason = "OK";
	req->res.content_length = body.len;
	h2o_add_header(&req->pool, &req->res.headers, H2O_TOKEN_CONTENT_TYPE, NULL, type.base, type.len);
	h2o_start_response(req, &no_generator);
	h2o_send(req, &body, 1, H2O_SEND_STATE_FINAL);
	return 0;
}

// find_pair returns the value of the first name=value in list that starts with prefix. Its base is NULL if there is none.
static h2o_iovec_t find_pair(h2o_iovec_t list, char separator, h2o_iovec_t prefix) {
	const char *end = list.base + list.len;
	for (const char *pair = list.base; pair < end;) {
		const char *pair_end = memchr(pair, separator, end - pair);
		if (pair_end == NULL)
			pair_end = end;
		while (pair < pair_end && *pair == ' ')
			pair++;
		size_t size = pair_end - pair;
		if (size >= prefix.len && memcmp(pair, prefix.base, prefix.len) == 0)
			return h2o_iovec_init(pair + prefix.len, size - prefix.len);
		pair = pair_end + 1;
	}
	return h2o_iovec_init(NULL, 0);
}

static h2o_iovec_t unescape(h2o_mem_pool_t *pool, h2o_iovec_t text) {
	char *out = h2o_mem_alloc_pool(pool, text.len + 1);
	size_t size = 0;
	for (size_t i = 0; i < text.len; i++) {
		const unsigned char *c = (const unsigned char *)text.base + i;
		if (c[0] == '%' && i + 2 < text.len && isxdigit(c[1]) && isxdigit(c[2])) {
			h2o_hex_decode(out + size, text.base + i + 1, 2);
			i += 2;
		} else {
			out[size] = c[0] == '+' ? ' ' : c[0];
		}
		size++;
	}
	return h2o_iovec_init(out, size);
}

static h2o_iovec_t query_argument(h2o_req_t *req, h2o_iovec_t prefix) {
	if (req->query_at == SIZE_MAX)
		return LITERAL("");
	size_t start = req->query_at + 1;
	h2o_iovec_t query = h2o_iovec_init(req->path.base + start, req->path.len - start);
	return unescape(&req->pool, find_pair(query, '&', prefix));
}

static h2o_iovec_t cookie(h2o_req_t *req, h2o_iovec_t prefix) {
	ssize_t i = h2o_find_header(&req->headers, H2O_TOKEN_COOKIE, -1);
	while (i != -1) {
		h2o_iovec_t value = find_pair(req->headers.entries[i].value, ';', prefix);
		if (value.base != NULL)
			return value;
		i = h2o_find_header(&req->headers, H2O_TOKEN_COOKIE, i);
	}
	return LITERAL("");
}

static h2o_iovec_t header(h2o_req_t *req, const h2o_token_t *name) {
	ssize_t i = h2o_find_header(&req->headers, name, -1);
	return i == -1 ? LITERAL("") : req->headers.entries[i].value;
}

static char *append(char *out, h2o_iovec_t text) {
	memcpy(out, text.base, text.len);
	return out + text.len;
}

static char *append_escaped(char *out, h2o_iovec_t text) {
	for (size_t i = 0; i < text.len; i++) {
		unsigned char c = text.base[i];
		if (c < ' ' || c == '"' || c == '\\')
			out += sprintf(out, "\\u%04x", c);
		else
			*out++ = c;
	}
	return out;
}

static int app(h2o_req_t *req) {
	h2o_iovec_t user = query_argument(req, LITERAL("user="));
	h2o_iovec_t session = cookie(req, LITERAL("session="));
	h2o_iovec_t language = header(req, H2O_TOKEN_ACCEPT_LANGUAGE);
	size_t most = sizeof "{'user':'','session':'','language':''}" + MAX_ESCAPE_SIZE * (user.len + session.len + language.len);
	char *body = h2o_mem_alloc_pool(&req->pool, most);
	char *end = append(body, LITERAL("{\"user\":\""));
	end = append_escaped(end, user);
	end = append(end, LITERAL("\",\"session\":\""));
	end = append_escaped(end, session);
	end = append(end, LITERAL("\",\"language\":\""));
	end = append_escaped(end, language);
	end = append(end, LITERAL("\"}"));
	h2o_add_header(&req->pool, &req->res.headers, H2O_TOKEN_CACHE_CONTROL, NULL, H2O_STRLIT("no-store"));
	return respond(req, LITERAL("application/json"), h2o_iovec_init(body, end - body));
}

static int route(h2o_handler_t *self, h2o_req_t *req) {
	(void)self;
	h2o_iovec_t path = req->path_normalized;
	if (h2o_memis(path.base, path.len, H2O_STRLIT("/")))
		return respond(req, LITERAL("text/plain; charset=utf-8"), LITERAL("Hello, World!"));
	if (h2o_memis(path.base, path.len, H2O_STRLIT("/app")))
		return app(req);
	return -1; // h2o answers 404
}

static void accept_some(h2o_socket_t *listener, const char *err) {
	if (err != NULL)
		return;
	for (int i = 0; i < MAX_ACCEPTS; i++) {
		h2o_socket_t *conn = h2o_evloop_socket_accept(listener);
		if (conn == NULL)
			return;
		h2o_accept(&acceptor, conn);
	}
}

static int must(int result, const char *call) {
	if (result < 0) {
		perror(call);
		exit(1);
	}
	return result;
}

static int listen_on(int port) {
	int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
	int on = 1;
	struct sockaddr_in addr = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
	must(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "SO_REUSEADDR");
	must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "TCP_NODELAY"); // connections inherit it
	must(bind(fd, (struct sockaddr *)&addr, sizeof addr), "bind");
	must(listen(fd, 4096), "listen");
	return fd;
}

int main(int argc, char **argv) {
	static h2o_globalconf_t config;
	static h2o_context_t context;
	if (argc != 2) {
		fputs("usage: h2o PORT\n", stderr);
		return 2;
	}
	signal(SIGPIPE, SIG_IGN);

	h2o_config_init(&config);
	config.http1.req_timeout = IDLE_TIMEOUT_MS;
	config.http2.idle_timeout = IDLE_TIMEOUT_MS;
	h2o_hostconf_t *host = h2o_config_register_host(&config, LITERAL("localhost"), UINT16_MAX); // any port
	h2o_handler_t *handler = h2o_create_handler(h2o_config_register_path(host, "/", 0), sizeof *handler);
	handler->on_req = route;

	h2o_context_init(&context, h2o_evloop_create(), &config);
	acceptor.ctx = &context;
	acceptor.hosts = config.hosts;
	h2o_socket_t *listener = h2o_evloop_socket_create(context.loop, listen_on(atoi(argv[1])), H2O_SOCKET_FLAG_DONT_READ);
	h2o_socket_read_start(listener, accept_some);
	for (;;)
		h2o_evloop_run(context.loop, INT32_MAX);
}
