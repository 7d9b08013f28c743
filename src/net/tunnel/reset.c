/* Writes a TCP reset, in the gateway. Its socket's namespace has no route but to the box. */
#include "net/tunnel/reset.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

/* The checksum covers the addresses too. Its words may be summed in any order. */
static uint16_t checksum_of(const struct syn *syn, const struct tcphdr *header)
{
	uint16_t words[sizeof(*header) / 2];
	uint32_t sum = (syn->from >> 16) + (syn->from & 0xffff) + (syn->to >> 16) +
		       (syn->to & 0xffff) + IPPROTO_TCP + (uint32_t)sizeof(*header);

	memcpy(words, header, sizeof(words));
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		sum += ntohs(words[i]);
	while (sum >> 16)
		sum = (sum >> 16) + (sum & 0xffff);
	return htons((uint16_t)~sum);
}

void reset_send(int raw_fd, const struct syn *syn)
{
	struct tcphdr header = { .th_sport = htons(syn->to_port),
				 .th_dport = htons(syn->from_port),
				 .th_ack = htonl(syn->sequence + 1),
				 .th_off = sizeof(header) / 4,
				 .th_flags = TH_RST | TH_ACK };
	const struct in_pktinfo source = { .ipi_spec_dst.s_addr = htonl(syn->to) };
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(source))] = { 0 };
	struct sockaddr_in client = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(syn->from) };
	const struct msghdr packet = { .msg_name = &client,
				       .msg_namelen = sizeof(client),
				       .msg_iov = &(struct iovec){ &header, sizeof(header) },
				       .msg_iovlen = 1,
				       .msg_control = control,
				       .msg_controllen = sizeof(control) };
	struct cmsghdr *option = CMSG_FIRSTHDR(&packet);

	*option = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(source)),
				    .cmsg_level = IPPROTO_IP,
				    .cmsg_type = IP_PKTINFO };
	memcpy(CMSG_DATA(option), &source, sizeof(source));
	header.th_sum = checksum_of(syn, &header);
	(void)sendmsg(raw_fd, &packet, 0);
}
