// SPDX-License-Identifier: MIT
#include "common/address.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"

#define LOOPBACK "127.0.0.1"
#define UNIX_SCHEME "unix:"

int address_parse_tcp(struct address *address, const char *text)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	bool bracketed = colon && *text == '[' && colon[-1] == ']';
	char host[NI_MAXHOST] = LOOPBACK;
	struct addrinfo *found;
	u64 number;
	int code;

	/* ":8000" means every interface to some programs, and nobody should get that by accident. */
	if (colon == text || !vn_parse_number(port, UINT16_MAX, &number))
		return usage_error("'%s' is not [HOST:]PORT, as in 8000 or 0.0.0.0:8000", text);
	if (colon)
		snprintf(host, sizeof(host), "%.*s", (int)(colon - text) - 2 * bracketed,
			 text + bracketed);
	code = getaddrinfo(host, port, &hints, &found);
	if (code)
		return vn_fail(-EINVAL, "cannot find the host '%s': %s; give its address", host,
			       gai_strerror(code));
	address->size = found->ai_addrlen;
	memcpy(&address->room, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return 0;
}

static int parse_path(struct address *address, const char *path)
{
	/* gRPC also spells it as a URL, with an empty host. */
	if (!strncmp(path, "///", 3))
		path += 2;
	if (!*path || strlen(path) >= sizeof(address->local.sun_path))
		return usage_error("a socket's path has 1 to %zu bytes, and '%s' has %zu",
				   sizeof(address->local.sun_path) - 1, path, strlen(path));
	*address = (struct address){ sizeof(address->local), .local.sun_family = AF_UNIX };
	memcpy(address->local.sun_path, path, strlen(path));
	return 0;
}

int address_parse(struct address *address, const char *text)
{
	int err;

	if (!strncmp(text, UNIX_SCHEME, strlen(UNIX_SCHEME)))
		return parse_path(address, text + strlen(UNIX_SCHEME));
	err = address_parse_tcp(address, text);
	if (err == -EUSAGE)
		return usage_error("'%s' is neither unix:PATH nor [HOST:]PORT", text);
	return err;
}

struct address_text address_text(const struct address *address)
{
	char host[INET6_ADDRSTRLEN + 16] = "", port[8] = "";
	struct address_text text;

	if (address->any.sa_family == AF_UNIX) {
		snprintf(text.s, sizeof(text.s), UNIX_SCHEME "%s", address->local.sun_path);
		return text;
	}
	getnameinfo(&address->any, address->size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(text.s, sizeof(text.s), strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	return text;
}

int address_listen(struct address *address)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool is_tcp = address->any.sa_family != AF_UNIX;
	int on = 1, err;

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, &address->any, address->size) && !listen(fd, SOMAXCONN) &&
	    !getsockname(fd, &address->any, &address->size))
		return fd;
	err = vn_errno();
	if (fd >= 0)
		close(fd);
	return vn_fail(err, "cannot listen on %s: %s; choose another %s", address_text(address).s,
		       strerror(-err),
		       is_tcp && (err == -EADDRINUSE || err == -EACCES) ? "port" : "address");
}
