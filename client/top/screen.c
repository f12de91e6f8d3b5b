#include "client/top/screen.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "client/render/sink.h"
#include "lib/base/log.h"
#include "lib/base/signals.h"

#define ESCAPE_MS 50 /* for the rest of a key that starts as Esc does */
#define SGR_BOLD 1
#define SGR_FAINT 2
#define SGR_BLACK 30
#define N_COLOURS 8
#define CONTROL(letter) ((letter) - 'A' + 1)

static SCREEN *screen;
static bool has_colour;

/* endwin() is not safe in a signal handler, so what it would do is prepared. */
static struct termios first_modes;
static char farewell[256];

int screen_check(void) {
    const char *name = getenv("TERM") ?: "";
    int found;

    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return log_fail(
            -ENOTTY,
            "standard %s is not a terminal; for a pipe, a file or a script use jitprof-report",
            isatty(STDOUT_FILENO) ? "input" : "output");
    if (setupterm(NULL, STDOUT_FILENO, &found) == ERR)
        return log_fail(
            -ENOTTY, "the terminal type \"%s\" is not known; set TERM, to xterm for example", name);

    bool moves = tigetstr("cup");
    del_curterm(cur_term);
    return moves ? 0
                 : log_fail(-ENOTTY,
                            "a terminal of type \"%s\" cannot move its cursor; set TERM, or use "
                            "jitprof-report",
                            name);
}

static void restore_and_end(int number) {
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);

    /* A job that was stopped has given the terminal back already. */
    if (foreground <= 0 || foreground == getpgrp()) {
        (void)!write(STDOUT_FILENO, farewell, strlen(farewell));
        tcsetattr(STDOUT_FILENO, TCSANOW, &first_modes);
    }
    raise(number);
}

static void restore_on_signals(void) {
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP,
                                  SIGABRT, SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV,
                                  SIGUSR2, SIGALRM, SIGTERM, SIGXCPU, 0};

    tcgetattr(STDOUT_FILENO, &first_modes);
    signals_precede(numbers, restore_and_end);
}

static int add_to_farewell(int byte) {
    g_strlcat(farewell, (char[]){(char)byte, '\0'}, sizeof(farewell));
    return byte;
}

static void prepare_farewell(void) {
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};

    for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++)
        if (tigetstr(capabilities[i]))
            tputs(tigetstr(capabilities[i]), 1, add_to_farewell);
}

int screen_open(void) {
    /* ssh, sudo and containers leave no locale, and the other commands write UTF-8 there too. */
    if (g_str_equal(setlocale(LC_CTYPE, NULL), "C"))
        setlocale(LC_CTYPE, "C.UTF-8");
    /* First, or ncurses would take SIGINT and SIGTERM, and turn them into an exit status. */
    restore_on_signals();
    screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return log_fail(-ENOTTY, "cannot set up the terminal; check TERM, LINES and COLUMNS");
    prepare_farewell();
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_MS);
    curs_set(0);
    has_colour =
        sink_allows_colour() && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (short colour = 0; has_colour && colour < N_COLOURS; colour++)
        init_pair((short)(colour + 1), colour, -1);
    return 0;
}

void screen_close(void) {
    endwin();
    farewell[0] = '\0';
    g_clear_pointer(&screen, delscreen);
}

/* Applies the parameters of one of our own styles, and returns what follows them. */
static const char *set_style(const char *parameters) {
    char *end;

    attr_set(A_NORMAL, 0, NULL);
    do {
        long number = strtol(parameters, &end, 10);

        if (number == SGR_BOLD || number == SGR_FAINT)
            attr_on(number == SGR_BOLD ? A_BOLD : A_DIM, NULL);
        else if (number >= SGR_BLACK && number < SGR_BLACK + N_COLOURS && has_colour)
            color_set((short)(number - SGR_BLACK + 1), NULL);
        parameters = end + 1;
    } while (*end == ';');
    return parameters;
}

/* Stops at the edge, where ncurses would go on to the next line. */
static void paint(int row, const char *text) {
    bool selected = g_str_has_prefix(text, PAGE_REVERSE);

    move(row, 0);
    attr_set(A_NORMAL, 0, NULL);
    for (int column = 0; *text;) {
        if (*text == '\033') {
            text = set_style(text + strlen("\033["));
            continue;
        }

        wchar_t character = (wchar_t)g_utf8_get_char(text);
        if (wcwidth(character) < 0)
            character = L'?';
        column += wcwidth(character);
        if (column > COLS)
            break;
        addnwstr(&character, 1);
        text = g_utf8_next_char(text);
    }
    if (selected)
        mvchgat(row, 0, -1, A_REVERSE, 0, NULL);
}

void screen_show(struct page *page, struct browser *browser) {
    page->width = (unsigned)COLS;
    page->height = (unsigned)LINES;
    page->colour = sink_allows_colour();

    g_auto(GStrv) texts = page_lay_out(page, browser);
    erase();
    for (int row = 0; texts[row]; row++)
        paint(row, texts[row]);
    refresh();
}

static gunichar translate(wint_t code) {
    static const struct {
        wint_t code;
        enum press press;
    } keys[] = {
        {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
        {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
        {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_ENTER, PRESS_ENTER},   {KEY_BACKSPACE, PRESS_BACKSPACE},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i].code == code)
            return keys[i].press;
    return PRESS_NONE;
}

gunichar screen_wait(int milliseconds) {
    wint_t key;

    timeout(milliseconds);
    int kind = get_wch(&key);
    if (kind == ERR)
        return isatty(STDIN_FILENO) ? PRESS_NONE : PRESS_HANGUP;
    if (kind == KEY_CODE_YES)
        return translate(key);
    if (key == CONTROL('L')) {
        clearok(curscr, true);
        return PRESS_NONE;
    }
    return key == CONTROL('H') || key == '\177' ? PRESS_BACKSPACE : key;
}
