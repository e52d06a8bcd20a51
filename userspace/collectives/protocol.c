// SPDX-License-Identifier: MIT
#include "collectives/protocol.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

bool cc_send_bytes(int fd, const void *data, size_t size)
{
	while (size) {
		ssize_t sent = send(fd, data, size, MSG_NOSIGNAL);

		if (sent < 0 && errno == EINTR)
			continue;
		if (sent < 0) {
			/* After half a message, nothing more would make sense. */
			shutdown(fd, SHUT_WR);
			return false;
		}
		data = (const char *)data + sent;
		size -= sent;
	}
	return true;
}

bool cc_send(int fd, struct cc_message message, const char *text)
{
	memcpy(message.magic, CC_MAGIC, sizeof(message.magic));
	if (text)
		snprintf(message.text, sizeof(message.text), "%s", text);
	return cc_send_bytes(fd, &message, sizeof(message));
}

int cc_receive_bytes(int fd, void *data, size_t size, size_t *filled)
{
	ssize_t got = recv(fd, (char *)data + *filled, size - *filled, MSG_DONTWAIT);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (got <= 0)
		return -ECONNRESET;
	*filled += got;
	return *filled == size;
}

int cc_receive(int fd, struct cc_inbox *inbox)
{
	struct cc_message *message = &inbox->message;
	int result = cc_receive_bytes(fd, message, sizeof(*message), &inbox->filled);

	if (memcmp(message->magic, CC_MAGIC, min(inbox->filled, sizeof(message->magic))) != 0)
		return -EPROTO;
	if (result > 0) {
		message->text[sizeof(message->text) - 1] = '\0';
		inbox->filled = 0;
	}
	return result;
}

void cc_tune_socket(int fd)
{
	const struct timeval patience = { .tv_sec = 1 };
	const int on = 1;

	fcntl(fd, F_SETFL, 0);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}
