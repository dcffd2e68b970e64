/* The command that is named for a word that is none. */
#include "tests/unit/support.h"

#include "launcher/cli/suggest.h"

static const char *advice(const char *word)
{
    struct strv commands = split(
        scratch, "run shell submit logs show hold top reserve release resume status history hook",
        " ");

    return strchr(suggest_command(scratch, word, &commands), ';') + 2;
}

TEST(slips)
{
    static const struct example examples[] = {
        {"stauts", "did you mean gres status?"},
        {"STATUS", "did you mean gres status?"},
        {"--status", "did you mean gres status?"},
        {"sbumti", "did you mean gres submit?"},
        {"rnu", "did you mean gres run?"},
        {"hist", "did you mean gres history?"},
        {"res", "did you mean gres reserve, or gres resume?"},
        {"holk", "did you mean gres hold, or gres hook?"},
    };
    expect_each(advice, examples);
}

TEST(the_words_of_other_queues)
{
    static const struct example examples[] = {
        {"queue", "did you mean gres status?"},   {"squeue", "did you mean gres status?"},
        {"-l", "did you mean gres status?"},      {"cancel", "did you mean gres release?"},
        {"cancle", "did you mean gres release?"}, {"kill", "did you mean gres release?"},
        {"stop", "did you mean gres release?"},   {"sbatch", "did you mean gres submit?"},
        {"srun", "did you mean gres run?"},       {"follow", "did you mean gres logs -f?"},
        {"restart", "did you mean gres retry?"},
    };
    expect_each(advice, examples);
}

TEST(nothing_is_guessed_from_afar)
{
    static const char *const words[] = {"", "x", "python", "./train.sh", "make", "top10000"};

    EACH (word, words, ARRAY_SIZE(words))
        assert_non_null(after_prefix(advice(*word), "see gres --help"));
    assert_non_null(after_prefix(advice(format("%0999d", 1)), "see gres --help"));
    assert_non_null(after_prefix(advice("-G1"), "options come after one"));
    assert_non_null(after_prefix(advice("--gpus=1"), "options come after one"));
}
