#include "client/annotate/blocks.h"

#define NONE DISASSEMBLY_NONE

const char *const block_exit_names[BLOCK_EXIT_COUNT] = {
    [BLOCK_STAYS] = "",
    [BLOCK_RETURNS] = "return",
    [BLOCK_JUMPS_OUT] = "outside",
    [BLOCK_JUMPS_INDIRECTLY] = "indirect",
    [BLOCK_STOPS] = "stop",
};

static bool falls_through(const struct instruction *instruction) {
    return instruction->flow <= FLOW_BRANCH && !instruction->is_final;
}

/* The instruction that the `n`th of a jump's 1 + n_cases ways leads to, or NONE. */
static uint32_t way_of(const struct disassembly *code, uint64_t address,
                       const struct instruction *jump, uint32_t n) {
    if (n)
        return disassembly_at(code, code->cases[jump->first_case + n - 1]);
    return instruction_jumps(jump) && jump->target ? disassembly_at(code, jump->target - address)
                                                   : NONE;
}

static bool *find_targets(const struct disassembly *code, uint64_t address) {
    bool *targets = g_new0(bool, code->n_instructions);

    for (uint32_t i = 0; i < code->n_instructions; i++)
        for (uint32_t n = 0; n <= code->instructions[i].n_cases; n++) {
            uint32_t way = way_of(code, address, &code->instructions[i], n);

            if (way != NONE)
                targets[way] = true;
        }
    return targets;
}

static void split(struct blocks *blocks, const struct disassembly *code, uint64_t address) {
    g_autofree bool *targets = find_targets(code, address);
    GArray *all = g_array_new(false, false, sizeof(struct block));
    bool reached = true, open = false;

    blocks->by_instruction = g_new(uint32_t, code->n_instructions);
    for (uint32_t i = 0; i < code->n_instructions; i++) {
        const struct instruction *at = &code->instructions[i];
        bool is_filler = at->flow == FLOW_PADDING || at->flow == FLOW_TRAP;

        if (at->flow == FLOW_DATA || (is_filler && !reached && !targets[i])) {
            blocks->by_instruction[i] = NONE;
            reached = open = false;
            continue;
        }
        if (!open || targets[i])
            g_array_append_val(all, ((struct block){i, 0, at->offset, .is_jumped_to = targets[i]}));

        struct block *block = &g_array_index(all, struct block, all->len - 1);
        block->n_instructions++;
        block->size += at->size;
        blocks->by_instruction[i] = all->len - 1;
        reached = falls_through(at);
        open = reached && at->flow != FLOW_BRANCH;
    }
    blocks->count = all->len;
    blocks->all = (void *)g_array_free(all, false);
}

static enum block_exit exit_of(const struct instruction *last, bool stays, bool has_next) {
    if (last->flow == FLOW_RETURN)
        return BLOCK_RETURNS;
    if (!instruction_jumps(last))
        return has_next ? BLOCK_STAYS : BLOCK_STOPS;
    if (stays || last->n_cases)
        return BLOCK_STAYS;
    return last->target ? BLOCK_JUMPS_OUT : BLOCK_JUMPS_INDIRECTLY;
}

static void link_blocks(struct blocks *blocks, const struct disassembly *code, uint64_t address) {
    GArray *successors = g_array_new(false, false, sizeof(uint32_t));
    g_autofree uint32_t *listed_by = g_new0(uint32_t, blocks->count); /* an id plus one */

    for (uint32_t id = 0; id < blocks->count; id++) {
        struct block *block = &blocks->all[id];
        uint32_t end = block->first + block->n_instructions;
        const struct instruction *last = &code->instructions[end - 1];
        bool has_next = falls_through(last) && id + 1 < blocks->count && block[1].first == end;

        block->first_successor = successors->len;
        for (int64_t n = -has_next; n <= last->n_cases; n++) {
            uint32_t way = n < 0 ? end : way_of(code, address, last, (uint32_t)n);
            uint32_t to = way == NONE ? NONE : blocks->by_instruction[way];

            if (to == NONE || listed_by[to] == id + 1)
                continue;
            listed_by[to] = id + 1;
            g_array_append_val(successors, to);
        }
        block->n_successors = successors->len - block->first_successor;
        block->exit = exit_of(last, way_of(code, address, last, 0) != NONE, has_next);
    }
    blocks->successors = (void *)g_array_free(successors, false);
}

/*
 * Loops are found in one depth-first search, by the method of Wei, Mao, Zou and Chen. It allows
 * for a loop with several entries, which is what on-stack replacement makes.
 */
struct node {
    struct node *header; /* of the innermost loop around it, other than its own */
    struct node *parent;
    uint32_t on_path; /* its place on the path of the search, from 1, or 0 */
    uint32_t next;    /* how many of its successors have been seen */
    bool seen;
};

static void put_in_loop(struct node *node, struct node *header) {
    while (header && node != header) {
        struct node *outer = node->header;

        if (!outer || outer->on_path < header->on_path) {
            node->header = header;
            node = header;
            header = outer;
        } else {
            node = outer;
        }
    }
}

static void search(struct blocks *blocks, struct node *nodes, struct node *root, GArray *order) {
    root->on_path = 1;
    for (struct node *at = root; at;) {
        uint32_t id = (uint32_t)(at - nodes);
        const struct block *block = &blocks->all[id];

        if (!at->seen)
            g_array_append_val(order, id);
        at->seen = true;
        if (at->next == block->n_successors) {
            at->on_path = 0;
            if (at->parent)
                put_in_loop(at->parent, at->header);
            at = at->parent;
            continue;
        }

        struct node *to = &nodes[blocks->successors[block->first_successor + at->next++]];
        if (!to->seen) {
            *to = (struct node){.parent = at, .on_path = at->on_path + 1};
            at = to;
            continue;
        }
        blocks->all[to - nodes].heads_loop |= to->on_path > 0;
        while (to && !to->on_path)
            to = to->header;
        put_in_loop(at, to);
    }
}

static void find_loops(struct blocks *blocks) {
    g_autofree struct node *nodes = g_new0(struct node, blocks->count);
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(uint32_t));

    for (uint32_t id = 0; id < blocks->count; id++)
        if (!nodes[id].seen)
            search(blocks, nodes, &nodes[id], order);
    for (guint i = 0; i < order->len; i++) {
        uint32_t id = g_array_index(order, uint32_t, i);
        const struct node *header = nodes[id].header;

        blocks->all[id].depth =
            blocks->all[id].heads_loop + (header ? blocks->all[header - nodes].depth : 0);
    }
}

struct blocks blocks_find(const struct disassembly *disassembly, uint64_t address) {
    struct blocks blocks = {0};

    split(&blocks, disassembly, address);
    link_blocks(&blocks, disassembly, address);
    find_loops(&blocks);
    return blocks;
}

void blocks_clear(struct blocks *blocks) {
    g_free(blocks->all);
    g_free(blocks->successors);
    g_free(blocks->by_instruction);
}
