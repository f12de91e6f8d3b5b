#include <inttypes.h>

#include "client/query/findings.h"
#include "client/render/cells.h"
#include "client/render/fit.h"
#include "client/render/text.h"
#include "lib/base/text.h"

#define HEADING "  Time   Int Base  Opt Compiled  "
#define NOTE_INDENT 8
#define TIER_SHARE_WIDTH 5
#define COUNT_WIDTH 8
#define LAST_WIDTH 15   /* a gap, then "TurboFan OSR" */
#define NARROW_WIDTH 80 /* a report under this has no room for it */
#define REMARKS_SHOWN 4

static void print_summary(const struct report *report, const struct findings *findings) {
    g_autofree char *count =
        g_strdup_printf("%zu function%s slow for how %s compiled.", findings->n_findings,
                        findings->n_findings == 1 ? " may be" : "s may be",
                        findings->n_findings == 1 ? "it is" : "they are");

    cell_paragraph(report, STYLE_BOLD,
                   findings->n_findings ? count
                   : findings->n_unseen ? "Some functions cannot be optimized. They may be hot, in "
                                          "an interpreter that does not name them."
                                        : "Nothing wrong: no function keeps being recompiled, and "
                                          "no hot one is stuck in a low tier.");
    fputc('\n', report->out);
}

static void print_note(const struct report *report, const char *style, const char *text) {
    g_autofree char *printable = text_printable(text);
    g_autofree char *fitted = fit_text(printable, report->width - NOTE_INDENT);

    fprintf(report->out, "%*s", NOTE_INDENT, "");
    cell_print(report, style, fitted, 0);
    fputc('\n', report->out);
}

static void print_remark(const struct report *report, const struct tiers_remark *remark) {
    static const char *const labels[PROFILE_REMARK_COUNT] = {
        [PROFILE_REMARK_NOT_OPTIMIZABLE] = "cannot be optimized",
        [PROFILE_REMARK_WAITING] = "seen waiting to be compiled",
    };
    g_autoptr(GString) text =
        g_string_new(labels[remark->kind] ?: profile_remark_names[remark->kind]);

    if (remark->kind == PROFILE_REMARK_DEOPTIMIZED)
        g_string_append_printf(text, " %" PRIu32 "×", remark->count);
    if (*remark->reason)
        g_string_append_printf(text, ": %s", remark->reason);
    print_note(report, STYLE_FAINT, text->str);
}

static void print_notes(const struct report *report, const struct findings_row *row) {
    static const char *const verdicts[FINDING_COUNT] = {
        [FINDING_LOW_TIER] = "! hot, but stays in a low tier",
        [FINDING_RECOMPILED] = "! recompiled again and again",
        [FINDING_DEOPTIMIZED] = "! deoptimization loop: its optimized code keeps being thrown away",
    };
    const GArray *remarks = row->owner->remarks;

    if (row->finding != FINDING_NONE)
        print_note(report, STYLE_RED, verdicts[row->finding]);
    for (guint i = 0; i < MIN(remarks->len, REMARKS_SHOWN); i++)
        print_remark(report, &g_array_index(remarks, struct tiers_remark, i));
    if (remarks->len > REMARKS_SHOWN) {
        g_autofree char *more =
            g_strdup_printf("and %u more, which json lists", remarks->len - REMARKS_SHOWN);

        print_note(report, STYLE_FAINT, more);
    }
}

static void print_last(const struct report *report, const struct tiers_row *owner) {
    g_autofree char *variant = text_printable(
        *owner->last_variant ? owner->last_variant : profile_tier_names[owner->last_tier]);
    const char *osr = owner->last_osr && !g_str_has_suffix(variant, "OSR") ? " OSR" : "";
    g_autofree char *fitted = fit_text(variant, LAST_WIDTH - 2 - fit_width(osr));
    g_autofree char *text = g_strconcat("  ", fitted, osr, NULL);

    cell_print(report, cell_tier_style(owner->last_tier), text, 0);
}

static void print_row(const struct report *report, const struct tiers_row *owner, size_t width) {
    bool last = report->width >= NARROW_WIDTH && owner->ns;

    cell_share(report, owner->ns);
    for (unsigned tier = PROFILE_TIER_INTERPRETED; tier <= PROFILE_TIER_OPTIMIZED; tier++) {
        g_autofree char *share = cell_whole_percent(owner->tier_ns[tier], owner->ns);
        g_autofree char *text =
            g_strdup_printf("%*s", TIER_SHARE_WIDTH, owner->tier_ns[tier] ? share : "");

        cell_print(report, cell_tier_style(tier), text, 0);
    }
    if (owner->compilations)
        fprintf(report->out, "%*" PRIu32 "×  ", COUNT_WIDTH, owner->compilations);
    else
        fprintf(report->out, "%*s   ", COUNT_WIDTH, "");
    cell_entry(report, owner->entry, width, last, 0);
    if (last)
        print_last(report, owner);
    fputc('\n', report->out);
}

/* A function that went on to run from its start would not show it in its row. */
static void print_osr(const struct report *report, const struct tiers_row *owner) {
    g_autofree char *share = cell_whole_percent(owner->osr_ns, owner->ns);
    g_autofree char *text = g_strdup_printf("entered by OSR for %s of its time", share);

    if (owner->osr_ns && (!owner->last_osr || report->width < NARROW_WIDTH))
        print_note(report, STYLE_FAINT, text);
}

void text_tiers(const struct report *report) {
    auto_findings struct findings findings =
        findings_compute(report->query, report_shape(report).min_ns);
    bool wide = report->width >= NARROW_WIDTH;
    size_t width = report->width - fit_width(HEADING) - (wide ? LAST_WIDTH : 0);
    g_autofree char *heading = g_strdup_printf(HEADING "%-*s%s", wide ? (int)width : 0, "Function",
                                               wide ? "  Last ran as" : "");
    g_autofree char *hidden = cell_hidden_rows(report, findings.hidden_rows);

    if (!findings.n_rows && !findings.hidden_rows) {
        cell_paragraph(report, STYLE_PLAIN, "No named function of a runtime was sampled.");
        return;
    }
    print_summary(report, &findings);
    cell_print(report, STYLE_BOLD, heading, 0);
    fputc('\n', report->out);
    for (size_t i = 0; i < findings.n_rows; i++) {
        if (i && i == findings.n_findings)
            fputc('\n', report->out);
        print_row(report, findings.rows[i].owner, width);
        print_notes(report, &findings.rows[i]);
        print_osr(report, findings.rows[i].owner);
    }
    cell_footer(report, hidden, findings.hidden_ns, 0);
}
