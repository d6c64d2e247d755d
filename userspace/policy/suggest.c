#include "policy/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

#define COMPARED_MAX 48

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t count_edits(const char *a, const char *b)
{
    size_t rows = strnlen(a, COMPARED_MAX), columns = strnlen(b, COMPARED_MAX);
    unsigned char edits[COMPARED_MAX + 1][COMPARED_MAX + 1] = {0};

    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            int best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = MIN(best, edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[rows][columns];
}

char *suggest_word(const char *word, const char *const *choices, size_t count)
{
    size_t fewest = MAX(strnlen(word, COMPARED_MAX) / 2, 1) + 1;
    const char *nearest = NULL;
    AUTO_FREE char *all = NULL;

    for (size_t i = 0; i < count; i++) {
        if (!choices[i])
            continue;
        size_t edits = count_edits(word, choices[i]);
        if (edits < fewest) {
            fewest = edits;
            nearest = choices[i];
        }
        AUTO_FREE char *before = TAKE(all);
        all = xformat("%s %s", before ?: "expected one of:", choices[i]);
    }
    return nearest ? xformat("did you mean \"%s\"?", nearest) : TAKE(all);
}
