#include "client/annotate/text.h"

#include <inttypes.h>

#include "client/command/times.h"
#include "client/render/fit.h"
#include "lib/base/text.h"

#define WIDTH_MIN 80
#define WIDTH_OF_FILES 160 /* where no terminal sets one: only the longest names are cut */
#define REST_MIN 20
#define HOT_PERCENT 10
#define WARM_PERCENT 2
#define STYLE_HOT "1;31"

static bool has_calls(const struct listing *listing) {
    return listing->weight.total_ns > listing->weight.self_ns;
}

size_t text_share(const struct annotation *annotation, uint64_t part, uint64_t whole,
                  const char *style) {
    double percent = cell_percent(part, whole);
    g_autofree char *text = cell_share_text(part, whole);

    if (!style)
        style = percent >= HOT_PERCENT    ? STYLE_HOT
                : percent >= WARM_PERCENT ? STYLE_BOLD
                                          : STYLE_PLAIN;
    cell_print(&annotation->page, style, text, SHARE_WIDTH + 1);
    return SHARE_WIDTH + 1;
}

size_t text_shares(const struct annotation *annotation, const struct listing *listing,
                   struct weight weight) {
    size_t used = text_share(annotation, weight.self_ns, listing->weight.self_ns, NULL);

    if (has_calls(listing))
        used += text_share(annotation, weight.total_ns - weight.self_ns, listing->weight.total_ns,
                           STYLE_PLAIN);
    return used;
}

size_t text_heading(const struct annotation *annotation, const struct listing *listing,
                    const char *rest) {
    const char *shares = has_calls(listing) ? "  Self  Calls " : "  Self ";

    fputc('\n', annotation->page.out);
    text_rest(annotation, 0, STYLE_BOLD, "%s%s", shares, rest);
    return strlen(shares);
}

void text_rest(const struct annotation *annotation, size_t used, const char *style,
               const char *format, ...) {
    const struct report *page = &annotation->page;
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *whole = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *fitted =
        fit_text(g_strchomp(whole), MAX(page->width - MIN(used, page->width), REST_MIN));
    cell_print(page, style, fitted, 0);
    fputc('\n', page->out);
}

char *text_position(const char *script, uint32_t line) {
    g_autofree char *file = text_printable(basename(script));

    return line ? g_strdup_printf("%s:%" PRIu32, file, line) : g_steal_pointer(&file);
}

static void print_title(const struct annotation *annotation, const struct listing *listing) {
    struct entries *entries = annotation->tally->loci.entries;
    const struct copy *copy = listing->copy;
    g_autofree char *variant = text_printable(copy->variant);
    g_autoptr(GString) title = g_string_new(entries_name(entries, copy->function));

    if (copy->host != copy->function)
        g_string_append_printf(title, ", inlined into %s", entries_name(entries, copy->host));
    g_string_append_printf(title, ": %s", profile_tier_names[copy->tier]);
    if (*variant || copy->osr)
        g_string_append_printf(title, " (%s%s%s)", variant, *variant && copy->osr ? ", " : "",
                               copy->osr ? "OSR" : "");
    if (!listing->body.absence)
        g_string_append_printf(title, ", %zu bytes at %#" PRIx64, listing->body.code.size,
                               listing->body.code.address);
    if (copy->kind == COPY_GENERATED)
        g_string_append_printf(title, " in pid %" PRIu32, copy->process->pid);
    fputc('\n', annotation->page.out);
    text_rest(annotation, 0, STYLE_BOLD, "── %s", title->str);
}

static void print_times(const struct annotation *annotation, const struct listing *listing) {
    g_autofree char *self = times_format_span(listing->weight.self_ns);
    g_autofree char *total = times_format_span(listing->weight.total_ns);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "Self is %s: %" PRIu64 " sample%s, %.1f%% of the profile.", self,
                    listing->weight.samples, text_plural(listing->weight.samples),
                    cell_percent(listing->weight.self_ns, annotation->tally->cpu_ns));
    if (has_calls(listing))
        g_string_append_printf(text, " Calls are shares of %s, with all that it calls.", total);
    cell_paragraph(&annotation->page, STYLE_PLAIN, text->str);
    if (!listing->body.absence)
        return;
    g_string_printf(text, "No instructions: %s.", absence_texts[listing->body.absence]);
    cell_paragraph(&annotation->page, STYLE_PLAIN, text->str);
}

static void print_listing(const struct annotation *annotation, const struct listing *listing,
                          size_t number) {
    print_title(annotation, listing);
    print_times(annotation, listing);
    text_lines(annotation, listing);
    if (listing->body.absence)
        return;
    if (annotation->blocks)
        text_blocks(annotation, listing);
    text_instructions(annotation, listing);
}

static void print_function(const struct annotation *annotation, const struct chosen *function) {
    const struct entry *entry = entries_get(annotation->tally->loci.entries, function->function);
    g_autofree char *name = entry_full_name(entry);
    g_autofree char *position =
        text_position(*entry->script ? entry->script : entry->module, entry->line);

    fputc('\n', annotation->page.out);
    text_rest(annotation, 0, STYLE_BOLD, "━━ %s  %s  %.1f%% of the profile, in %u version%s", name,
              position, cell_percent(function->weight.self_ns, annotation->tally->cpu_ns),
              function->copies->len, text_plural(function->copies->len));

    size_t n_hidden = annotation_visit(annotation, function, print_listing);
    if (n_hidden) {
        fputc('\n', annotation->page.out);
        text_rest(annotation, 0, STYLE_FAINT, "Hidden: %zu version%s with little time.", n_hidden,
                  text_plural(n_hidden));
    }
}

void annotation_text(const struct annotation *annotation) {
    struct annotation fitted = *annotation;
    g_autofree char *title = g_strconcat("Profile of ", annotation->page.covered, NULL);
    g_autofree char *cpu = times_format_span(annotation->tally->cpu_ns);

    fitted.page.width = fitted.page.width ? MAX(fitted.page.width, WIDTH_MIN) : WIDTH_OF_FILES;
    cell_paragraph(&fitted.page, STYLE_BOLD, title);
    text_rest(&fitted, 0, STYLE_PLAIN,
              "%" PRIu64 " sample%s, %s of CPU time. Shares are of each listing; %s.",
              fitted.tally->samples, text_plural(fitted.tally->samples), cpu,
              fitted.folds || fitted.threshold > 0 ? "--threshold 0 hides nothing"
                                                   : "nothing is hidden");
    for (guint i = 0; i < fitted.choice->len; i++)
        print_function(&fitted, fitted.choice->pdata[i]);
    if (fitted.ranking)
        ranking_text(&fitted);
}
