/* Which names may be asked for SRV records; and the resolver's reader of a server's reply. */
#include "net/dns/records.h"

#include <resolv.h>

#include "base/text.h"
#include "net/reader.h"

#define MALFORMED "the name server's answer is malformed"

enum { SRV_NUMBERS_BYTES = 6 }; /* the priority, the weight and the port */

/* A fixed list, since a label of the box's choosing would carry its data to a name server. */
static const char services[] =
	"_mongodb._tcp _postgresql._tcp _mysql._tcp _mysqlx._tcp _redis._tcp _couchbase._tcp "
	"_couchbases._tcp _etcd-client._tcp _etcd-client-ssl._tcp _grpclb._tcp _http._tcp "
	"_https._tcp _ldap._tcp _ldaps._tcp _kerberos._tcp _imap._tcp _imaps._tcp _pop3s._tcp "
	"_submission._tcp _submissions._tcp _caldavs._tcp _carddavs._tcp _xmpp-client._tcp "
	"_xmpps-client._tcp _matrix._tcp _matrix-fed._tcp _sip._tcp _sips._tcp _minecraft._tcp";

const char *lookup_subject(const char *name, uint32_t type)
{
	const char *end = type == LOOKUP_SRV ? strstr(name, "._tcp.") : NULL;
	char service[HOST_SIZE];

	if (!end)
		return name;
	end += strlen("._tcp");
	text_format(service, sizeof(service), "%.*s", (int)(end - name), name);
	return text_in_words(service, services) ? end + 1 : name;
}

/* A name may point back to any part of the reply. */
static void read_name(struct bytes reply, struct reader *reader, char name[NS_MAXDNAME])
{
	const uint8_t *start = (const uint8_t *)reply.data;
	int length = dn_expand(start, start + reply.length, reader->next, name, NS_MAXDNAME);

	reader_take(reader, length < 0 ? SIZE_MAX : (size_t)length);
}

/* The target "" says that there is no such service. */
static bool copy_srv(struct arena *arena, struct bytes reply, struct reader data,
		     struct dns_records *out, struct strings *targets)
{
	struct reader numbers = reader_take(&data, SRV_NUMBERS_BYTES);
	uint8_t copy[SRV_NUMBERS_BYTES + NS_MAXCDNAME];
	char name[NS_MAXDNAME];
	char host[HOST_SIZE] = "";

	read_name(reply, &data, name);
	if (data.failed || data.left || (name[0] && !host_canonical(name, host)))
		return false;

	int length = dn_comp(host, copy + SRV_NUMBERS_BYTES, NS_MAXCDNAME, NULL, NULL);

	if (length < 0)
		return false;
	memcpy(copy, numbers.next, SRV_NUMBERS_BYTES);
	dns_add_record(out, LOOKUP_SRV, copy, SRV_NUMBERS_BYTES + (size_t)length);
	if (host[0])
		strings_add_copy(arena, targets, host);
	return true;
}

static bool copy_txt(struct reader data, struct dns_records *out)
{
	dns_add_record(out, LOOKUP_TXT, data.next, data.left);
	do
		reader_counted(&data, 1);
	while (data.left);
	return !data.failed;
}

const char *dns_read_records(struct arena *arena, struct bytes reply, uint32_t type,
			     struct dns_records *out, struct strings *targets)
{
	struct reader reader = { (const uint8_t *)reply.data, reply.length, false };
	char owner[NS_MAXDNAME];

	reader_take(&reader, 4); /* the id and the flags */

	uint32_t questions = reader_number(&reader, 2);
	uint32_t answers = reader_number(&reader, 2);

	reader_take(&reader, 4); /* the counts of other records */
	read_name(reply, &reader, owner);
	reader_take(&reader, 4); /* the question's type and class */
	while (answers-- > 0 && !reader.failed) {
		read_name(reply, &reader, owner);

		bool is_wanted = reader_number(&reader, 4) == (type << 16 | DNS_CLASS_INTERNET);

		reader_take(&reader, 4); /* the time to live */

		struct reader data = reader_counted(&reader, 2);

		if (is_wanted && !(type == LOOKUP_SRV ? copy_srv(arena, reply, data, out, targets) :
							copy_txt(data, out)))
			return MALFORMED;
		if (buffer_length(&out->wire) > LOOKUP_MAX_RECORD_BYTES)
			return "its records take more than 16 KiB";
	}
	return reader.failed || questions != 1 ? MALFORMED : NULL;
}
