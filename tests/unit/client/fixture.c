#include "tests/unit/client/fixture.h"

#include <check.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/wait.h>

#include "lib/base/fd.h"

static char *folder;
static int fd = -1;
static struct profile_writer *writer;
static uint32_t process_id;
static uint32_t thread;
static enum profile_kind sample_kind;
static uint64_t fixed_time;
static struct ran ran;
static json_t *parsed;

static void end_file(void) {
    if (writer)
        ck_assert_int_eq(profile_writer_flush(writer), 0);
    g_clear_pointer(&writer, profile_writer_free);
    fd_close(&fd);
}

static void forget_run(void) {
    g_clear_pointer(&ran.out, g_free);
    g_clear_pointer(&ran.err, g_free);
}

void fixture_setup(void) {
    sample_kind = PROFILE_KIND_CPU;
    folder = g_dir_make_tmp("jitprof-report-XXXXXX", NULL);
    ck_assert_int_eq(g_chdir(folder), 0);
    fixture_file("a");
}

void fixture_teardown(void) {
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

    end_file();
    forget_run();
    g_clear_pointer(&parsed, json_decref);
    for (const char *name; (name = g_dir_read_name(dir));)
        g_unlink(name);
    ck_assert_int_eq(g_chdir("/"), 0);
    g_rmdir(folder);
    g_clear_pointer(&folder, g_free);
}

void fixture_file(const char *name) {
    end_file();
    fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ck_assert_int_ge(fd, 0);
    writer = profile_writer_new((struct profile_file){fd, -1});
    profile_writer_note(writer, "{}");
    fixture_process((struct profile_process){.pid = 7, .comm = "app"});
}

static void fill(const char **text) {
    if (!*text)
        *text = "";
}

void fixture_process(struct profile_process process) {
    fill(&process.exe);
    fill(&process.cgroup);
    fill(&process.runtime);
    fill(&process.hint);

    process_id = profile_writer_process(writer, &process);
    fixture_thread(process.pid, process.comm);
}

void fixture_thread(uint32_t tid, const char *name) {
    thread = profile_writer_thread(writer,
                                   &(struct profile_thread){process_id, tid, name, .labels = ""});
}

void fixture_record(enum profile_record_kind kind, GVariant *value) {
    ck_assert(profile_writer_record(
        writer, &(struct profile_record){kind, thread, fixed_time ?: clock_now(), .value = value}));
}

void fixture_remark(const char *name, uint8_t kind, const char *reason, uint32_t total) {
    g_autoptr(GVariant) value =
        g_variant_ref_sink(g_variant_new("((^ay^ayuu)y^ayu)", name, "", 0, 0, kind, reason, total));

    fixture_record(PROFILE_RECORD_REMARK, value);
}

void fixture_code(uint64_t version, uint64_t address, uint32_t offset, GVariant *value) {
    struct profile_frame frame = {.address = address + offset,
                                  .process = process_id,
                                  .offset = offset,
                                  .version = version,
                                  .tier = PROFILE_TIER_OPTIMIZED,
                                  .walker = PROFILE_WALKER_REGISTERS};
    uint32_t id = fixture_frame((struct profile_owner){"f", .module = "[jit]"}, frame);

    fixture_sample(&id, 1, NS_PER_MS, PROFILE_END_ROOT);
    ck_assert(profile_writer_record(
        writer, &(struct profile_record){PROFILE_RECORD_CODE, .version = version, .value = value}));
}

void fixture_time(uint64_t time) {
    fixed_time = time;
}

void fixture_wall_offset(uint64_t offset) {
    profile_writer_set_wall_offset(writer, offset);
}

uint32_t fixture_frame(struct profile_owner owner, struct profile_frame frame) {
    fill(&owner.name);
    fill(&owner.script);
    fill(&owner.module);
    fill(&owner.build_id);
    fill(&frame.variant);
    return profile_writer_frame(writer, &owner, &frame);
}

void fixture_kind(enum profile_kind kind) {
    sample_kind = kind;
}

void fixture_sample(const uint32_t *frames, size_t n_frames, uint64_t ns, enum profile_end end) {
    struct profile_sample sample = {.time = fixed_time ?: clock_now(),
                                    .weight = ns,
                                    .count = 1,
                                    .thread = thread,
                                    .end = end,
                                    .kind = sample_kind};

    profile_writer_sample(writer, &sample, frames, n_frames);
}

static uint32_t marked_frame(const char *word) {
    static const struct {
        char mark;
        enum profile_tier tier;
        const char *module;
    } marks[] = {
        {'~', PROFILE_TIER_INTERPRETED, "[jit]"},
        {'^', PROFILE_TIER_BASELINE, "[jit]"},
        {'*', PROFILE_TIER_OPTIMIZED, "[jit]"},
        {'+', PROFILE_TIER_STUB, "[jit]"},
        {'#', PROFILE_TIER_JIT, ""},
        {'!', PROFILE_TIER_KERNEL, "[kernel]"},
    };
    g_auto(GStrv) parts = g_strsplit(word, "@", 2);
    struct profile_owner owner = {.name = parts[0], .module = parts[1] ?: "/bin/app"};
    struct profile_frame frame = {.tier = PROFILE_TIER_NATIVE, .walker = PROFILE_WALKER_EH_FRAME};

    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (word[0] != marks[i].mark)
            continue;
        owner = (struct profile_owner){.name = word + 1, .module = marks[i].module};
        frame.tier = marks[i].tier;
        frame.walker = word[0] == '!'   ? PROFILE_WALKER_KERNEL
                       : word[0] == '#' ? PROFILE_WALKER_SCOPE
                                        : PROFILE_WALKER_FRAME_POINTER;
    }
    return fixture_frame(owner, frame);
}

void fixture_stack(const char *stack, uint64_t ms, enum profile_end end) {
    g_auto(GStrv) words = g_strsplit(stack, " ", -1);
    g_autofree uint32_t *frames = g_new(uint32_t, g_strv_length(words));
    size_t n_frames = 0;

    for (; words[n_frames]; n_frames++)
        frames[n_frames] = marked_frame(words[n_frames]);
    fixture_sample(frames, n_frames, ms * NS_PER_MS, end);
}

const struct ran *fixture_shell(const char *script) {
    g_autofree char *program =
        g_build_filename(g_getenv("JITPROF_BUILD_DIR"), "client", "jitprof-report", NULL);
    const char *argv[] = {"/bin/sh", "-c", script, NULL};
    int status;

    ck_assert_int_eq(profile_writer_flush(writer), 0);
    forget_run();
    g_setenv("R", program, true);
    g_setenv("JITPROF_SESSION_DIR", folder, true);
    ck_assert(g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &ran.out,
                           &ran.err, &status, NULL));
    ck_assert(WIFEXITED(status));
    ran.status = WEXITSTATUS(status);
    return &ran;
}

const char *fixture_report(const char *arguments) {
    g_autofree char *script = g_strconcat("\"$R\" ", arguments, NULL);

    ck_assert_msg(fixture_shell(script)->status == 0, "%s: %.1000s", arguments, ran.err);
    return ran.out;
}

json_t *fixture_json(const char *arguments) {
    g_autofree char *all = g_strconcat(arguments, " --format json", NULL);
    json_error_t error;

    json_decref(parsed);
    parsed = json_loads(fixture_report(all), JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(parsed, "%s: %s", arguments, error.text);
    return parsed;
}

uint64_t fixture_number(const json_t *object, const char *key) {
    ck_assert_msg(json_is_integer(json_object_get(object, key)), "no number %s", key);
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

const char *fixture_text(const json_t *object, const char *key) {
    ck_assert_msg(json_is_string(json_object_get(object, key)), "no string %s", key);
    return json_string_value(json_object_get(object, key));
}

json_t *fixture_row(const json_t *report, const char *name) {
    json_t *row, *found = NULL;
    size_t i;

    json_array_foreach(json_object_get(report, "rows"), i, row) {
        if (!g_str_equal(fixture_text(row, "name"), name))
            continue;
        ck_assert_msg(!found, "two rows named %s", name);
        found = row;
    }
    ck_assert_msg(found, "no row named %s", name);
    return found;
}

void fixture_assert_row(const json_t *report, const char *name, uint64_t total_ms,
                        uint64_t self_ms) {
    ck_assert_uint_eq(fixture_number(fixture_row(report, name), "total_ns"), total_ms * NS_PER_MS);
    ck_assert_uint_eq(fixture_number(fixture_row(report, name), "self_ns"), self_ms * NS_PER_MS);
}
