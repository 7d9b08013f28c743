/* A compacted seccomp program answers as the original does. */
#include "unit.h"

#include <linux/seccomp.h>

#include "confine/compact.h"

enum { OTHERWISE = 99, NUMBERS = 500 };

static const uint32_t arches[] = { 7, 8 };

static void add(struct arena *arena, struct program *program, struct sock_filter step)
{
	*ARRAY_ADD(arena, program) = step;
}

/* A plain list, in which the answer changes at about one number in `rarity`. */
static struct program random_program(struct arena *arena, uint64_t *seed, size_t rarity)
{
	const uint16_t load = BPF_LD | BPF_W | BPF_ABS;
	const uint16_t if_equal = BPF_JMP | BPF_JEQ | BPF_K;
	struct program program = { 0 };
	uint32_t answer = OTHERWISE;

	for (size_t i = 0; i < COUNT_OF(arches); i++) {
		add(arena, &program,
		    (struct sock_filter){ load, 0, 0, offsetof(struct seccomp_data, arch) });
		add(arena, &program, (struct sock_filter){ if_equal, 1, 0, arches[i] });
		add(arena, &program,
		    (struct sock_filter){ BPF_JMP | BPF_JA, 0, 0, 1 + 2 * NUMBERS });
		add(arena, &program,
		    (struct sock_filter){ load, 0, 0, offsetof(struct seccomp_data, nr) });
		for (uint32_t number = 0; number < NUMBERS; number++) {
			answer = roll(seed, rarity) ? answer : OTHERWISE + (uint32_t)roll(seed, 4);
			add(arena, &program, (struct sock_filter){ if_equal, 0, 1, number });
			add(arena, &program, (struct sock_filter){ BPF_RET | BPF_K, 0, 0, answer });
		}
	}
	add(arena, &program, (struct sock_filter){ BPF_RET | BPF_K, 0, 0, OTHERWISE });
	return program;
}

static void assert_same_answer(const struct program *left, const struct program *right,
			       uint32_t number)
{
	for (uint32_t arch = 7; arch <= 9; arch++) {
		uint32_t answers[2] = { 0, 1 };

		assert_true(program_answer(left, arch, number, &answers[0]));
		assert_true(program_answer(right, arch, number, &answers[1]));
		assert_int_equal(answers[0], answers[1]);
	}
}

TEST(every_answer_is_kept)
{
	static const size_t rarities[] = { 1, 2, 3, 10, 100, 1000, 100000 };
	static const uint32_t large[] = { 1023, 1024, 0x40000001, UINT32_MAX };
	uint64_t seed = 8;

	for (size_t round = 0; round < 70; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		size_t rarity = rarities[round % COUNT_OF(rarities)];
		const struct program original = random_program(&arena, &seed, rarity);
		struct program compact = original;

		program_compact(&arena, &compact, arches, COUNT_OF(arches), OTHERWISE);
		/* With a change at nearly every number, the jumps would be too long. */
		assert_int_equal(compact.count<original.count, rarity> 1);
		for (uint32_t number = 0; number <= NUMBERS; number++)
			assert_same_answer(&original, &compact, number);
		for (size_t i = 0; i < COUNT_OF(large); i++)
			assert_same_answer(&original, &compact, large[i]);
	}
}

TEST(a_program_that_reads_arguments_is_left_alone)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_STMT(BPF_RET | BPF_K, 1),
	};
	AUTO_ARENA struct arena arena = { 0 };
	struct program program = { steps, 2, 2 };

	program_compact(&arena, &program, arches, COUNT_OF(arches), OTHERWISE);
	assert_ptr_equal(program.items, steps);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_answer_is_kept),
		cmocka_unit_test(a_program_that_reads_arguments_is_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
