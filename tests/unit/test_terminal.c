/* What the filter passes and drops, and what the reader of keys makes of a terminal's bytes. */
#include "unit.h"

#include "terminal/key_reader.h"
#include "terminal/output_filter.h"

#define CSI "\033["
#define OSC "\033]"
#define DCS "\033P"
#define APC "\033_"
#define ST "\033\\"
#define LOST "\xef\xbf\xbd"

static bool yes(void *context)
{
	(void)context;
	return true;
}

static bool no(void *context)
{
	(void)context;
	return false;
}

/* Whole, and then cut after every byte. */
static void assert_filtered(struct output_filter terms, const char *text, const char *expected)
{
	size_t length = strlen(text);

	for (size_t step = length; step; step = step > 1) {
		struct output_filter filter = terms;

		filter.may_ask = filter.may_ask ? filter.may_ask : yes;
		filter.follows_key = filter.follows_key ? filter.follows_key : no;
		output_filter_open(&filter);
		for (size_t at = 0; at < length; at += step)
			output_filter_take(&filter, text + at, step);
		sink_add(&filter.out, "", 1);
		assert_string_equal(filter.out.data, expected);
		output_filter_close(&filter);
	}
}

static void assert_passed(const char *text, const char *expected)
{
	assert_filtered((struct output_filter){ 0 }, text, expected);
}

TEST(what_programs_draw_with_passes_unchanged)
{
	static const char *const texts[] = {
		"plain\ttext\r\n\a\b, \xc3\x9b \xe2\x9c\xb3 \xf0\x9f\x99\x82 caf\xe9!",
		CSI "1;38;2;1;2;3;4:3;58:2::1:2:3m" CSI "m" CSI "2J" CSI "3;4H" CSI "2;9r" CSI
		    "5 q",
		CSI "?1049h" CSI "?1000;1006h" CSI "?2004h" CSI "?2026h" CSI "4h" CSI "?25l",
		CSI ">1u" CSI "<u" CSI "?u" CSI ">4;2m" CSI "c" CSI ">q" CSI "6n" CSI "?2026$p",
		"\0337\0338\033M\033=\033(0\016q\017\033(B" CSI "22;0;0t" CSI "14t",
		OSC "0;\xe2\x9c\xb3 title\a" OSC "8;id=1;https://a.test/?b;c" ST "a" OSC "8;;" ST,
		OSC "9;done\a" OSC "9;4;1;50\a" OSC "777;notify;a;b\a" OSC
		    "99;i=1:d=0:p=title;a" ST,
		OSC "11;?" ST OSC "4;1;?;2;?\a" OSC "12;#ff0000\a" OSC "112\a" OSC "133;D;0\a",
		APC "Ga=T,f=100,t=d,m=1;AAAA" ST OSC "1337;File=size=3;inline=1:AAAA\a",
		OSC "7501;?\a" OSC "7501;state=idle:app=codex" ST,
		DCS "tmux;\033" APC "Ga=T;AAAA\033" ST ST,
		DCS "0;1q#0;2;0;0;0#0~~-" ST DCS "tmux;\033" OSC "9;done\a" ST,
	};

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_passed(texts[i], texts[i]);
}

static const char *const attacks[] = {
	/* The clipboard, also through tmux and screen. */
	OSC "52;c;?\a",
	OSC "52;;?" ST,
	OSC "052;c;?\a",
	OSC "52;c;YQ==\a",
	OSC "5522;type=read;Lg==" ST,
	OSC "1337;Copy=:YQ==\a",
	OSC "1337;CopyToClipboard=\a",
	DCS "tmux;\033" OSC "52;c;?\a" ST,
	DCS OSC "52;c;?\a" ST,
	/* Answers with chosen text. */
	CSI "21t",
	CSI "20t",
	CSI "021t",
	CSI "4294967317t",
	CSI "22:1t",
	CSI ">21t",
	DCS "$qm" ST,
	DCS "$q;ls" ST,
	DCS "+q6c73" ST,
	DCS "+p6c73" ST,
	DCS "1;1|17/6c73" ST,
	OSC "50;?\a",
	OSC "3;?WM_NAME\a",
	OSC "21;ls=?" ST,
	OSC "22;?ls" ST,
	OSC "4;1;?ls\a",
	OSC "99;i=ls:p=?;" ST,
	OSC "99;i=ls:a=report;a" ST,
	OSC "1337;ReportVariable=YQ==\a",
	CSI "?12345$p",
	CSI "1;1;1;1;1;1*y",
	"\005",
	"\033Z",
	/* Files and programs. */
	APC "Ga=T,t=f;L2E=" ST,
	APC "Gt=d,t=t;L2E=" ST,
	APC "Gt=s;L2E=" ST,
	OSC "1337;File=name=YQ==:AAAA\a",
	OSC "1337;File=inline=1;inline=0:AAAA\a",
	OSC "1337;RequestUpload=format=tgz\a",
	OSC "1337;OpenURL=:YQ==\a",
	OSC "5113;ac=send;id=a" ST,
	DCS "@kitty-cmd{}" ST,
	DCS "1000p" ST,
	OSC "7;file:///a\a",
	OSC "9;7;\"calc\"\a",
	OSC "9;12\a",
	OSC "777;perl;a\a",
	OSC "50;Command=sh\a",
	OSC "46;log\a",
	OSC "633;E;ls\a",
	OSC "8;;ssh://a\a",
	CSI "5i",
	CSI "?5i",
	"\030",
	/* Other ways to read output, to send keys, or to move the window. */
	"\033 G",
	"\033%@",
	CSI "?2l",
	CSI "?38h",
	CSI "2h",
	CSI "?1001h",
	CSI "?9001h",
	CSI "61\"p",
	CSI "8;1;1t",
	CSI "1;1;1;1;1T",
	"\035",
	OSC "0;a\xc2\x9b"
	    "21t\a",
};

TEST(what_could_act_on_the_host_or_type_is_dropped)
{
	for (size_t i = 0; i < COUNT_OF(attacks); i++) {
		char text[128];

		text_format(text, sizeof(text), "<%s>", attacks[i]);
		assert_passed(text, "<>");
	}
}

TEST(no_sequence_can_be_built_from_what_is_left)
{
	assert_passed("\x9d"
		      "52;c;?\x9c.",
		      LOST "52;c;?" LOST ".");
	assert_passed("\xc2\x9b"
		      "21t \xc0\x9b[21t",
		      "21t \xc0" LOST "[21t");
	assert_passed("\xc2" CSI "21t\x9b"
		      "21t",
		      "\xc2" LOST "21t");
	assert_passed("\033" CSI "21t[21t", "[21t");
	assert_passed(CSI "2\n1t" CSI "2\0301t", "\n1t");
	assert_passed(CSI "?1001;25;2l", CSI "?25l");
	assert_passed(OSC "11;#abcdef\a" OSC "11;?\a" OSC "10;?\a",
		      OSC "11;#abcdef\a" OSC "10;?\a");
	assert_filtered((struct output_filter){ .is_8bit = true },
			"\xc3\x9b"
			"21t",
			"\xc3?21t");
	assert_filtered((struct output_filter){ .may_ask = no }, CSI "6n" APC "Gi=1;" ST "a", "a");
}

TEST(an_endless_sequence_ends_at_its_bound)
{
	AUTO_ARENA struct arena arena = { 0 };

	assert_passed(OSC "0;title\nnext", "\nnext");
	assert_passed(arena_printf(&arena, CSI "%0*dm", ESCAPE_MAX_CSI_BYTES - 2, 0), "m");
	assert_passed(arena_printf(&arena, OSC "0;%0*dend", ESCAPE_MAX_STRING_BYTES - 4, 0), "end");
	assert_passed(arena_printf(&arena, OSC "52;%0*dend", ESCAPE_MAX_BULK_BYTES - 5, 0), "end");
}

TEST(the_clipboard_follows_the_policy)
{
	const char *both = OSC "52;c;YQo=\a" OSC "52;c;?\a";
	const char *set = OSC "52;c;YQo=\a";
	const struct output_filter always = { .clipboard = CLIPBOARD_WRITE };

	assert_filtered((struct output_filter){ .follows_key = no }, both, "");
	assert_filtered((struct output_filter){ .follows_key = yes }, both, set);
	assert_filtered((struct output_filter){ CLIPBOARD_NONE, .follows_key = yes }, both, "");
	assert_filtered((struct output_filter){ .clipboard = CLIPBOARD_READ_WRITE }, both, both);
	assert_filtered(always, both, set);
	assert_filtered(always, OSC "52;c;YQ\r\no=\a", set);
	/* Ctrl-] and "a" */
	assert_filtered(always, OSC "52;c;HWE=\a", "");
}

struct heard {
	struct sink kinds, bytes;
};

/* Notes a letter for each kind, once for a run of them. */
static void hear(void *context, const struct input *input)
{
	struct heard *heard = context;
	char letter = "kPpcrRRC-"[input->kind];

	if (!heard->kinds.length || heard->kinds.data[heard->kinds.length - 1] != letter)
		sink_add(&heard->kinds, &letter, 1);
	sink_add(&heard->bytes, input->data, input->length);
}

static const char *kinds_of(struct arena *arena, const char *text, bool pauses)
{
	struct heard heard = { 0 };
	struct key_reader reader = { hear, &heard, .panel_key = TERMINAL_DEFAULT_KEY };

	for (const char *at = text; *at; at++) {
		key_reader_read(&reader, at, 1);
		if (pauses || !at[1])
			key_reader_flush(&reader);
	}
	if (!strchr(text, '\x9d'))
		assert_string_equal(arena_copy(arena, heard.bytes.data, heard.bytes.length), text);

	const char *kinds = arena_copy(arena, heard.kinds.data, heard.kinds.length);

	sink_free(&heard.kinds);
	sink_free(&heard.bytes);
	return kinds;
}

TEST(keys_are_told_from_replies_and_reports)
{
	static const char *const cases[][2] = {
		{ "a\r\xc3\x9b\033x" CSI "A\033OP" CSI "3;5~" CSI "97;1:2u" CSI "93u\033", "k" },
		{ "\035", "P" },
		{ CSI "93;5u" CSI "93;69u" CSI "93;197:1u" CSI "93:125;5;29u" CSI "1098::93;5u",
		  "P" },
		{ CSI "27;5;93~", "P" },
		{ CSI "93;5:2u" CSI "93;5:3u", "-" },
		{ CSI "93;7u" CSI "27;3;93~", "k" },
		{ CSI "200~a\035" CSI "93;5u" OSC "1" CSI "201~\035", "pP" },
		{ CSI "<0;1;1M" CSI "<0;1;1m" CSI "M yy" CSI "32;1;1M", "c" },
		{ CSI "I" CSI "O" CSI "<35;1;1M" CSI "<64;1;1M" CSI "MCyy" CSI "97;1:3u" CSI
		      "57442;5u",
		  "r" },
		{ CSI "?62;4c" CSI "1;2R" CSI "?25;1$y" CSI "0n" CSI "?1u" CSI "48;1;1;1;1t", "R" },
		{ OSC "11;rgb:aaaa/0/0\a" DCS ">|a y" ST APC "Gi=1;OK" ST "y", "Rk" },
		{ OSC "52;c;YQ==" ST OSC "52;c;YQ==\a\x9d"
		      "52;c;YQ==\x9c"
		      "y",
		  "Ck" },
		{ OSC "11;unended\035", "RP" },
	};
	AUTO_ARENA struct arena arena = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(kinds_of(&arena, cases[i][0], false), cases[i][1]);
	assert_string_equal(kinds_of(&arena, arena_printf(&arena, OSC "52;%0999d\a", 0), false),
			    "C");
}

TEST(a_pause_turns_no_more_of_a_reply_into_a_key_than_its_esc)
{
	AUTO_ARENA struct arena arena = { 0 };

	assert_string_equal(kinds_of(&arena, CSI "?25;1$y", true), "krR");
	assert_string_equal(kinds_of(&arena, OSC "11;rgb:a\a", true), "krR");
	assert_string_equal(kinds_of(&arena, "\033Pyy", true), "krk");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_programs_draw_with_passes_unchanged),
		cmocka_unit_test(what_could_act_on_the_host_or_type_is_dropped),
		cmocka_unit_test(no_sequence_can_be_built_from_what_is_left),
		cmocka_unit_test(an_endless_sequence_ends_at_its_bound),
		cmocka_unit_test(the_clipboard_follows_the_policy),
		cmocka_unit_test(keys_are_told_from_replies_and_reports),
		cmocka_unit_test(a_pause_turns_no_more_of_a_reply_into_a_key_than_its_esc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
