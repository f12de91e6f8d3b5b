/* Demangling, and fitting names into columns. */
#include <glib.h>

#include "client/query/demangle.h"
#include "client/render/fit.h"
#include "tests/unit/unit.h"

#define assert_new_text(made, expected)                                                            \
    do {                                                                                           \
        g_autofree char *text_ = (made);                                                           \
        ck_assert_str_eq(text_, expected);                                                         \
    } while (0)

START_TEST(symbols_are_demangled) {
    assert_new_text(demangle("_ZNK1a1bIiE1cEPKc", false), "a::b<int>::c");
    assert_new_text(demangle("_ZNK1a1bIiE1cEPKc", true), "a::b<int>::c(char const*) const");
    assert_new_text(demangle("_Znwm@plt", false), "operator new@plt");
    assert_new_text(demangle("_ZN4core3fmt5write17h0123456789abcdefE", true), "core::fmt::write");
    assert_new_text(demangle("_RNvNtCs1234_4shop4cart5total", true), "shop::cart::total");
    assert_new_text(demangle("_ZN1a1b17h0123456789abcdefE.llvm.1234", true), "a::b");
    assert_new_text(demangle("_RNvCs1234_1a1b.llvm.1234", true), "a::b");
    assert_new_text(demangle("_Zebra", true), "_Zebra");
    assert_new_text(demangle("main", true), "main");
}

/* Appends template arguments that each hold the one before twice. The first substitution is f. */
static void append_doubling(GString *symbol) {
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

    g_string_append(symbol, "1pIiiE");
    for (int i = 1; digits[i]; i++)
        g_string_append_printf(symbol, "S0_IS%c_S%c_E", digits[i], digits[i]);
}

START_TEST(a_symbol_that_explodes_stays_mangled) {
    g_autoptr(GString) symbol = g_string_new("_Z1fI");

    append_doubling(symbol);
    g_string_append(symbol, "Evv");
    assert_new_text(demangle(symbol->str, true), symbol->str);
}

/* To expand a pack, libiberty first searches the whole pattern, and prints nothing meanwhile. */
START_TEST(a_symbol_that_spins_stays_mangled) {
    g_autoptr(GString) symbol = g_string_new("_Z1fDp1qI");

    append_doubling(symbol);
    g_string_append(symbol, "E");
    for (int round = 0; round < 2; round++)
        assert_new_text(demangle(symbol->str, true), symbol->str);
}

START_TEST(symbols_lose_their_least_telling_parts_first) {
    const char *name = "v8::internal::Table<std::pair<int, long>>::operator<<";

    assert_new_text(fit_symbol(name, 53), name);
    assert_new_text(fit_symbol(name, 52), "v8::internal::Table<std::pair<…>>::operator<<");
    assert_new_text(fit_symbol(name, 40), "v8::internal::Table<…>::operator<<");
    assert_new_text(fit_symbol(name, 25), "…::Table<…>::operator<<");
    assert_new_text(fit_symbol("<Vec<u8, Global> as Drop>::drop", 25), "<Vec<…> as Drop>::drop");
    assert_new_text(fit_symbol("java.util.HashMap.get(Object)", 21), "…HashMap.get(Object)");
    assert_new_text(fit_symbol("java.util.Map.put(Object, Object)", 14), "…Map.put(…)");
    assert_new_text(fit_symbol("v8::MaglevJob::Execute", 15), "MaglevJ…Execute");
    assert_new_text(fit_symbol("getTypeOfExpression", 11), "getTy…ssion");
}

START_TEST(long_text_breaks_at_spaces) {
    assert_new_text(fit_lines("node app.js at 999 Hz", 11), "node app.js\nat 999 Hz");
    assert_new_text(fit_lines("of /a/long/path", 7), "of\n/a/…ath");
}

START_TEST(wide_characters_take_two_columns) {
    const char *name = "漢字e\u0301漢字<漢>::漢字漢字";

    ck_assert_uint_eq(fit_width(name), 23);
    for (size_t width = 1; width <= 23; width++) {
        g_autofree char *fitted = fit_symbol(name, width);

        ck_assert(g_utf8_validate(fitted, -1, NULL));
        ck_assert_uint_le(fit_width(fitted), width);
    }
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, symbols_are_demangled);
    tcase_add_test(tests, a_symbol_that_explodes_stays_mangled);
    tcase_add_test(tests, a_symbol_that_spins_stays_mangled);
    tcase_add_test(tests, symbols_lose_their_least_telling_parts_first);
    tcase_add_test(tests, long_text_breaks_at_spaces);
    tcase_add_test(tests, wide_characters_take_two_columns);
}
