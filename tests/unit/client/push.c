/* jitprof-push's position, outbox, labels and requests, on a store that the tests write. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "client/export/profile.pb-c.h"
#include "client/push/collect.h"
#include "client/push/credentials.h"
#include "client/push/outbox.h"
#include "client/push/pack.h"
#include "client/push/push.pb-c.h"
#include "client/push/remote.h"
#include "lib/base/fd.h"
#include "lib/profile/rewrite.h"
#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

#define MINUTE (60 * NS_PER_S)
#define START (30000000 * MINUTE)
#define N_SEGMENTS 4

static struct stored {
    int fd;                        /* or -1 */
    struct profile_writer *writer; /* while it is open */
    int64_t generation;
} store[N_SEGMENTS];
static int64_t evictions;
static struct state *state;
static uint64_t taken;
static struct losses lost; /* in the last round */

static void setup(void) {
    fixture_setup();
    for (size_t i = 0; i < N_SEGMENTS; i++)
        store[i] = (struct stored){.fd = -1};
    evictions = 0;
    taken = 0;
    ck_assert_int_eq(state_open(".", START, &state), 0);
}

static void close_segment(size_t serial) {
    g_clear_pointer(&store[serial].writer, profile_writer_free);
}

static void evict(size_t serial) {
    close_segment(serial);
    fd_close(&store[serial].fd);
    evictions++;
}

static void teardown(void) {
    for (size_t i = 0; i < N_SEGMENTS; i++)
        evict(i);
    g_clear_pointer(&state, state_free);
    fixture_teardown();
}

static void restart(void) {
    g_clear_pointer(&state, state_free);
    ck_assert_int_eq(state_open(".", 0, &state), 0);
}

static void write_sample(size_t serial, uint64_t time, uint64_t weight, const char *name) {
    struct stored *segment = &store[serial];

    if (segment->fd < 0) {
        segment->fd = memfd_create("segment", 0);
        segment->writer = profile_writer_new((struct profile_file){segment->fd, -1});
        profile_writer_set_wall_offset(segment->writer, 0);
    }

    struct profile_process process = {
        .comm = "app", .exe = "/app", .cgroup = "/", .runtime = "", .hint = ""};
    struct profile_thread thread = {profile_writer_process(segment->writer, &process), 1, "",
                                    .labels = ""};
    uint32_t frame = profile_writer_frame(
        segment->writer, &(struct profile_owner){name, "", .module = "", .build_id = ""},
        &(struct profile_frame){.variant = ""});
    struct profile_sample sample = {time, weight, 1,
                                    profile_writer_thread(segment->writer, &thread)};
    profile_writer_sample(segment->writer, &sample, &frame, 1);
}

static void add(size_t serial, uint64_t time, uint64_t weight) {
    write_sample(serial, time, weight, "f");
    ck_assert_int_eq(profile_writer_flush(store[serial].writer), 0);
}

static void rewrite(size_t serial, uint64_t since, bool totals) {
    struct profile_rewrite request = {{store[serial].fd, -1},
                                      {memfd_create("segment", 0), -1},
                                      &(struct profile_selection){.since = since},
                                      totals};

    close_segment(serial);
    ck_assert_int_eq(profile_rewrite(&request), 0);
    close(store[serial].fd);
    store[serial].fd = request.to.fd;
    store[serial].generation++;
}

static int open_segment(void *context, int64_t serial, struct segment *segment) {
    *segment = (struct segment){
        {dup(store[serial].fd), -1}, store[serial].generation, !store[serial].writer};
    return 0;
}

static void count_batch(void *context, const struct profile_batch *batch) {
    for (size_t i = 0; i < batch->n_samples; i++)
        taken += batch->samples[i].weight;
}

static int64_t visit_until(uint64_t until, struct profile_visitor visitor) {
    int64_t serials[N_SEGMENTS];
    struct listing listing = {serials, 0, true, 1, evictions, open_segment};

    for (int64_t i = 0; i < N_SEGMENTS; i++)
        if (store[i].fd >= 0)
            serials[listing.n_serials++] = i;
    ck_assert_int_eq(collect(&state->position, &listing, until, &visitor, &lost), 0);
    return lost.segments;
}

/* Returns how many segments were lost. */
static int64_t take_until(uint64_t until) {
    visit_until(until, (struct profile_visitor){count_batch});
    ck_assert_int_eq(state_save(state), 0);
    restart();
    return lost.segments;
}

START_TEST(late_samples_are_taken_once_and_history_is_not) {
    add(0, START - 1, 1);
    add(0, START, 2);
    add(0, START + MINUTE, 4);
    take_until(START + MINUTE);
    ck_assert_uint_eq(taken, 2);

    add(0, START + 5, 8);
    add(1, START - 1000 * MINUTE, 16); /* the clock was set back */
    take_until(START - 999 * MINUTE);
    ck_assert_uint_eq(taken, 2 + 8 + 16);
    take_until(START + 2 * MINUTE);
    take_until(START + 3 * MINUTE);
    ck_assert_uint_eq(taken, 2 + 4 + 8 + 16);
}

START_TEST(a_reset_in_between_repeats_nothing) {
    for (uint64_t i = 0; i < 4; i++)
        add(0, START + i * MINUTE / 2, 1 << i);
    take_until(START + MINUTE);
    rewrite(0, START + 1, false);
    ck_assert_int_eq(take_until(START + 2 * MINUTE), 0);
    ck_assert_uint_eq(taken, 15);
    ck_assert_int_eq(lost.samples, 0);
    ck_assert_int_eq(lost.resets, 1);
}

START_TEST(what_a_shrink_hides_is_counted) {
    add(0, START - MINUTE, 1); /* history */
    add(0, START, 2);
    add(0, START + MINUTE / 2, 4); /* in a minute that has been begun */
    add(0, START + MINUTE, 8);
    take_until(START + MINUTE / 4);
    add(0, START + 1, 16); /* late */
    rewrite(0, 0, true);
    take_until(START + 2 * MINUTE);
    ck_assert_uint_eq(taken, 2 + 8);
    ck_assert_int_eq(lost.samples, 2);
    ck_assert_int_eq(lost.resets, 0);
}

START_TEST(a_damaged_segment_is_counted_once) {
    take_until(START);
    add(0, START, 1);
    ck_assert_int_eq(pwrite(store[0].fd, "????", 4, 0), 4);
    ck_assert_int_eq(take_until(START + MINUTE), 1);
    ck_assert_int_eq(take_until(START + MINUTE), 0);
    evict(0);
    ck_assert_int_eq(take_until(START + MINUTE), 0);
}

START_TEST(only_evictions_of_unsent_samples_are_counted) {
    add(0, START, 1);
    add(1, START + MINUTE, 1);
    close_segment(0);
    close_segment(1);
    take_until(START + MINUTE);
    evict(0);
    ck_assert_int_eq(take_until(START + MINUTE), 0);

    evict(1);
    add(2, START + MINUTE, 1);
    evict(2);
    ck_assert_int_eq(take_until(START + 2 * MINUTE), 2);
    ck_assert_int_eq(take_until(START + 3 * MINUTE), 0);
}

START_TEST(an_eviction_during_a_round_is_counted) {
    take_until(START);
    add(0, START, 1);
    close_segment(0);
    ck_assert_int_eq(ftruncate(store[0].fd, 0), 0);
    ck_assert_int_eq(take_until(START + MINUTE), 0);
    evict(0);
    ck_assert_int_eq(take_until(START + MINUTE), 1);
}

/* Open segments get samples up to two minutes late; closed ones shrink at any time. */
START_TEST(every_sample_is_taken_once_or_counted) {
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    struct profile_visitor visitor = {count_batch};
    uint64_t now = START, written = 0;
    bool is_seen[N_SEGMENTS] = {0}, is_careless = _i % 2;
    int64_t missed = 0;

    visit_until(now, visitor);
    for (int step = 0; step < 300; step++) {
        size_t serial = g_rand_int_range(random, 0, N_SEGMENTS);
        int action = g_rand_int_range(random, 0, 100);
        uint64_t weight = is_careless ? 1 : g_rand_int(random);

        now += g_rand_int_range(random, 0, 5) * NS_PER_S;
        if (action < 80 && !store[serial].generation) {
            add(serial, now - g_rand_int_range(random, 0, 120) * NS_PER_S, weight);
            written += weight;
            is_seen[serial] = false;
        } else if (action < 90) {
            ck_assert_int_eq(visit_until(now - now % MINUTE, visitor), 0);
            missed += lost.samples;
            memset(is_seen, true, sizeof(is_seen));
        } else if (action < 95 && (is_seen[serial] || is_careless) && store[serial].writer) {
            rewrite(serial, 0, true);
        }
    }
    take_until(now + MINUTE);
    ck_assert_uint_eq(taken + missed + lost.samples, written);
    ck_assert(is_careless || taken == written);
}

static Pprof__Profile *unpack_profile(ProtobufCBinaryData gzipped, size_t *size) {
    static uint8_t plain[2 << 20];
    z_stream zlib = {gzipped.data, gzipped.len, .next_out = plain, .avail_out = sizeof(plain)};

    ck_assert_int_eq(inflateInit2(&zlib, MAX_WBITS + 16), Z_OK);
    ck_assert_int_eq(inflate(&zlib, Z_FINISH), Z_STREAM_END);
    *size += zlib.total_out;
    inflateEnd(&zlib);
    return pprof__profile__unpack(NULL, zlib.total_out, plain);
}

START_TEST(a_large_minute_is_split_within_the_limits_of_the_server) {
    const struct push_labels labels = {0};
    g_autoptr(Pack) pack = pack_new(&labels, MINUTE);
    int64_t last_ms = 0;

    for (int i = 0; i < 40000; i++) {
        g_autofree char *name = g_strdup_printf("%030d", i);

        write_sample(0, START, 3, name);
    }
    add(0, START + MINUTE, 5);
    visit_until(START + 2 * MINUTE, pack_visitor(pack));
    ck_assert_int_eq(pack_finish(pack, state), 0);

    for (guint i = 0; i < state->outbox->len; i++) {
        g_autoptr(GBytes) body =
            state_read_part(state, &g_array_index(state->outbox, struct part, i));
        Push__Request *request =
            push__request__unpack(NULL, g_bytes_get_size(body), g_bytes_get_data(body, NULL));
        size_t size = 0;

        for (size_t j = 0; j < request->n_series; j++) {
            Pprof__Profile *profile = unpack_profile(request->series[j]->profiles[0]->pprof, &size);

            ck_assert_uint_le(profile->n_samples, 16000);
            ck_assert_int_gt(profile->start_ns / NS_PER_MS, last_ms);
            last_ms = profile->start_ns / NS_PER_MS;
            for (size_t k = 0; k < profile->n_samples; k++)
                taken += profile->samples[k]->values[1];
            pprof__profile__free_unpacked(profile, NULL);
        }
        ck_assert_uint_lt(size, 2 << 20);
        push__request__free_unpacked(request, NULL);
    }
    ck_assert_uint_eq(taken, 40000 * 3 + 5);
}

static void add_part(uint64_t samples) {
    g_autoptr(GByteArray) body = g_byte_array_append(g_byte_array_new(), (const uint8_t *)"x", 1);

    ck_assert_int_eq(state_add_part(state, body, START, samples), 0);
}

static void settle(enum verdict verdict) {
    ck_assert_int_ge(outbox_settle(state, &(struct answer){verdict, "no"}), 0);
}

START_TEST(a_part_that_alone_is_refused_does_not_block) {
    add_part(1000);
    for (int i = 0; i < 100 && !state->refused_samples; i++) {
        if (outbox_wants_more(state))
            add_part(1);
        while (outbox_next(state)->samples == 1)
            settle(VERDICT_TAKEN);
        settle(VERDICT_REFUSED);
        restart();
    }
    ck_assert_int_eq(state->refused_samples, 1000);
    ck_assert_int_eq(state->sent_samples, 10);
    ck_assert_uint_eq(state->outbox->len, 0);
}

START_TEST(an_outage_drops_nothing_and_the_outbox_is_bounded) {
    int64_t added = 0;

    for (int i = 0; i < 220; i++) {
        for (; outbox_wants_more(state); added++)
            add_part(1);
        outbox_next(state);
        settle(_i ? VERDICT_REFUSED : VERDICT_UNAVAILABLE);
    }
    ck_assert_int_eq(added, _i ? 64 : 1);
    while (state->outbox->len)
        settle(VERDICT_TAKEN);
    ck_assert_int_eq(state->sent_samples, added);
}

START_TEST(a_part_counts_only_once_it_is_saved) {
    struct state *second = NULL;

    add_part(1);
    ck_assert_int_eq(state_save(state), 0);
    add_part(2);
    restart();
    ck_assert_uint_eq(state->outbox->len, 1);
    ck_assert_int_eq(access("part-0", F_OK), 0);
    ck_assert_int_eq(access("part-1", F_OK), -1);
    ck_assert_int_eq(state_open(".", 0, &second), -EBUSY);
}

START_TEST(pauses_double_up_to_a_limit) {
    for (unsigned failures = 1; failures < 100; failures++) {
        uint64_t most = UINT64_C(1000) << MIN(failures - 1, 6);
        uint64_t pause = outbox_backoff(failures, 64000);

        ck_assert(pause >= most / 2 && pause <= most);
    }
}

/* Nothing is sent: opening makes no connection. */
START_TEST(secrets_do_not_leave_the_machine_in_the_clear) {
    g_autoptr(Remote) remote = NULL;

    ck_assert(g_file_set_contents_full("secret", "token=t", -1, 0, 0600, NULL));
    ck_assert_int_eq(remote_open("http://127.0.0.1.invalid", "secret", NULL, &remote), -EINVAL);
    ck_assert_int_eq(remote_open("http://localhost:1", "secret", NULL, &remote), 0);
}

START_TEST(credentials_are_read_as_people_write_them) {
    struct credentials read = {0};

    ck_assert(g_file_set_contents_full(
        "secret", "\xef\xbb\xbf# ours\r\nuser = 'me'\r\npassword=\"a #'b\" \r\n", -1, 0, 0600,
        NULL));
    ck_assert_int_eq(credentials_read("secret", &read), 0);
    ck_assert_str_eq(read.user, "me");
    ck_assert_str_eq(read.password, "a #'b");
    credentials_clear(&read);

    ck_assert(g_file_set_contents_full("secret", "# ours\rtoken=t # new\r", -1, 0, 0600, NULL));
    ck_assert_int_eq(credentials_read("secret", &read), -EINVAL);
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const struct {
    const char *cgroup, *comm, *exe, *labels;
} places[] = {
    {"/", "kworker/0:1", "", "process kworker service_name kernel"},
    {"/system.slice/getty@tty1.service", "a", "/a",
     "unit getty@tty1.service process a service_name getty"},
    {"/user.slice/user@1.service/app.slice/x.scope", "a\n", "/a",
     "unit x.scope process a\\x0a service_name a\\x0a"},
    {"/docker/" ID, "a", "/a", "container " ID " process a service_name a"},
    {"/kubepods.slice/cri-containerd-" ID ".scope", "a", "/a",
     "unit cri-containerd-" ID ".scope container " ID " process a service_name a"},
    {"/machine.slice/libpod-conmon-" ID ".scope", "a", "/a",
     "unit libpod-conmon-" ID ".scope process a service_name a"},
    {"/machine.slice/machine-my\\x2dbox.scope/payload/db.service", "a", "/a",
     "unit db.service container my-box process a service_name db"},
    {"/lxc.payload.box", "", "/a", "container box service_name unknown"},
};

START_TEST(cgroups_give_units_and_containers) {
    struct profile_process process = {.comm = places[_i].comm,
                                      .exe = places[_i].exe,
                                      .cgroup = places[_i].cgroup,
                                      .host = "recorded"};
    struct push_labels given = {(char *[]){"host=given", NULL}};
    g_autoptr(GString) labels = g_string_new(NULL);
    g_autofree char *expected = g_strconcat(places[_i].labels, " host given", NULL);

    labels_describe(&given, (struct row_source){&process, &(struct profile_thread){.labels = ""}},
                    labels);
    ck_assert_str_eq(g_strdelimit(labels->str, "\n", ' '), expected);
}

START_TEST(speedscope_sums_what_is_too_much_to_keep_in_order) {
    uint32_t frame =
        fixture_frame((struct profile_owner){"", "/a/b.js", 3, 9}, (struct profile_frame){0});

    for (int i = 0; i < 200001; i++)
        fixture_sample(&frame, 1, 2, PROFILE_END_ROOT);

    const struct ran *ran = fixture_shell("\"$R\" a --format speedscope");
    assert_has(ran->out, "\"samples\":[[0]],\"weights\":[400002]");
    assert_has(ran->out, "\"(anonymous) b.js:3:9\"");
    assert_has(ran->err, "equal stacks are summed");
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, late_samples_are_taken_once_and_history_is_not);
    tcase_add_test(tests, a_reset_in_between_repeats_nothing);
    tcase_add_test(tests, what_a_shrink_hides_is_counted);
    tcase_add_test(tests, a_damaged_segment_is_counted_once);
    tcase_add_test(tests, only_evictions_of_unsent_samples_are_counted);
    tcase_add_test(tests, an_eviction_during_a_round_is_counted);
    tcase_add_loop_test(tests, every_sample_is_taken_once_or_counted, 0, 10);
    tcase_add_test(tests, a_large_minute_is_split_within_the_limits_of_the_server);
    tcase_add_test(tests, a_part_that_alone_is_refused_does_not_block);
    tcase_add_loop_test(tests, an_outage_drops_nothing_and_the_outbox_is_bounded, 0, 2);
    tcase_add_test(tests, a_part_counts_only_once_it_is_saved);
    tcase_add_test(tests, pauses_double_up_to_a_limit);
    tcase_add_test(tests, secrets_do_not_leave_the_machine_in_the_clear);
    tcase_add_test(tests, credentials_are_read_as_people_write_them);
    tcase_add_loop_test(tests, cgroups_give_units_and_containers, 0, G_N_ELEMENTS(places));
    tcase_add_test(tests, speedscope_sums_what_is_too_much_to_keep_in_order);
}
