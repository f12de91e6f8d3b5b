#include "daemon/worker/cfi.h"

#include <dwarf.h>

#include "daemon/worker/cfi_program.h"

#define EXTENDED_LENGTH UINT32_MAX
#define FORMAT_MASK 0x0f /* of a pointer's encoding; the rest says what it counts from */
/* FDEs that take turns between CIEs have them parsed again, so a long one is refused. */
#define CIE_SIZE_MAX 256

struct cie {
    uint64_t offset;
    bool valid;
    bool has_augmentation;
    bool is_signal;
    uint8_t encoding;
    struct cfi_common common;
};

struct cfi {
    struct cursor section; /* at the next record to list */
    uint64_t address;
    uint64_t code_address;
    uint64_t code_size;
    struct cie cie; /* the latest one used */
};

struct cfi *cfi_new(const void *eh_frame, size_t size, uint64_t address, uint64_t code_address,
                    uint64_t code_size) {
    struct cfi *cfi = g_new0(struct cfi, 1);

    cfi->section = cursor_over(eh_frame, MIN(size, UINT32_MAX));
    cfi->address = address;
    cfi->code_address = code_address;
    cfi->code_size = MIN(code_size, TABLE_CODE_MAX - 1);
    cfi->cie.offset = UINT64_MAX;
    return cfi;
}

static uint64_t read_number(struct cursor *cursor, uint8_t encoding) {
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

/* `address` is where the cursor's first byte lies. */
static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t address) {
    uint64_t here = address + cursor->offset;
    uint8_t origin = encoding & ~FORMAT_MASK;

    if (origin != DW_EH_PE_absptr && origin != DW_EH_PE_pcrel)
        cursor->failed = true;
    return read_number(cursor, encoding) + (origin == DW_EH_PE_pcrel ? here : 0);
}

uint64_t cfi_locate(const void *eh_frame_hdr, size_t size, uint64_t address) {
    struct cursor header = cursor_over(eh_frame_hdr, size);
    uint8_t version = cursor_u8(&header);
    uint8_t encoding = cursor_u8(&header);

    cursor_u16(&header); /* the encodings of its search table */
    uint64_t eh_frame = read_pointer(&header, encoding, address);
    return header.failed || version != 1 ? 0 : eh_frame;
}

/* Takes a CIE or an FDE. The cursor that it returns ends with it and counts from the section. */
static struct cursor take_record(struct cursor *section) {
    uint64_t length = cursor_u32(section);

    if (length == EXTENDED_LENGTH)
        length = cursor_u64(section);

    struct cursor record = *section;
    cursor_bytes(section, length);
    section->failed |= length == 0; /* the terminator */
    record.size = section->offset;
    record.failed = section->failed;
    return record;
}

static struct cursor record_at(const struct cfi *cfi, uint64_t offset) {
    struct cursor section = cursor_over(cfi->section.data, cfi->section.size);

    cursor_seek(&section, offset);
    return take_record(&section);
}

static bool read_augmentation(struct cie *cie, const char *letters, struct cursor *record) {
    cie->has_augmentation = *letters == 'z';
    if (!cie->has_augmentation)
        return !*letters;

    struct cursor data = cursor_slice(record, cursor_uleb(record));
    while (*++letters) {
        if (*letters == 'R')
            cie->encoding = cursor_u8(&data);
        else if (*letters == 'P')
            read_number(&data, cursor_u8(&data));
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'S')
            cie->is_signal = true;
        else if (*letters != 'B' && *letters != 'G') /* arm64's second key, and its tagged stacks */
            return false;
    }
    return !data.failed;
}

static bool read_cie(struct cie *cie, struct cursor record) {
    if (cursor_left(&record) > CIE_SIZE_MAX || cursor_u32(&record) != 0)
        return false;

    uint8_t version = cursor_u8(&record);
    const char *letters = cursor_string(&record);
    cie->common.code_alignment = cursor_uleb(&record);
    cie->common.data_alignment = cursor_sleb(&record);
    cie->common.ra_register = version == 1 ? cursor_u8(&record) : cursor_uleb(&record);
    return (version == 1 || version == 3) && cie->common.code_alignment <= UINT8_MAX &&
           read_augmentation(cie, letters, &record) && cfi_program_start(&cie->common, record);
}

/* Reads up to an FDE's instructions and selects its CIE. False if it is no FDE of the code. */
static bool read_fde(struct cfi *cfi, struct cursor *record, struct span *fde) {
    uint64_t here = record->offset;
    uint32_t distance = cursor_u32(record);

    if (!distance || distance > here)
        return false;
    if (cfi->cie.offset != here - distance) {
        cfi->cie = (struct cie){.offset = here - distance};
        cfi->cie.valid = read_cie(&cfi->cie, record_at(cfi, cfi->cie.offset));
    }

    uint64_t start = read_pointer(record, cfi->cie.encoding, cfi->address) - cfi->code_address;
    uint64_t size = read_number(record, cfi->cie.encoding);
    if (cfi->cie.has_augmentation)
        cursor_bytes(record, cursor_uleb(record));
    if (!cfi->cie.valid || record->failed || !size || start >= cfi->code_size)
        return false;
    fde->start = (uint32_t)start;
    fde->size = (uint32_t)MIN(size, cfi->code_size - start);
    return true;
}

bool cfi_next(struct cfi *cfi, struct span *fde) {
    while (cursor_left(&cfi->section)) {
        uint32_t offset = (uint32_t)cfi->section.offset;
        struct cursor record = take_record(&cfi->section);

        if (read_fde(cfi, &record, fde)) {
            fde->value = offset;
            return true;
        }
    }
    return false;
}

void cfi_add_rows(struct cfi *cfi, const struct span *fde, struct table_builder *builder) {
    struct cursor record = record_at(cfi, fde->value);
    struct span code;

    if (!read_fde(cfi, &record, &code))
        return;
    if (cfi->cie.is_signal)
        table_builder_add(builder, code.start, &(struct unwind_rule){.kind = UNWIND_SIGNAL});
    else
        cfi_program_run(&cfi->cie.common, record, &code, builder);
}

GBytes *cfi_table(const void *eh_frame, size_t size, uint64_t address, uint64_t code_address,
                  uint64_t code_size) {
    g_autofree struct cfi *cfi = cfi_new(eh_frame, size, address, code_address, code_size);
    g_autoptr(GArray) fdes = g_array_new(FALSE, FALSE, sizeof(struct span));

    for (struct span fde; cfi_next(cfi, &fde);)
        g_array_append_val(fdes, fde);
    if (!fdes->len)
        return NULL;
    SPAN_SORT(fdes, struct span, start);

    struct table_builder *builder = table_builder_new();
    for (size_t i = 0; i < fdes->len; i++) {
        const struct span *fde = &g_array_index(fdes, struct span, i);

        cfi_add_rows(cfi, fde, builder);
        table_builder_add(builder, span_end(fde), &(struct unwind_rule){.kind = UNWIND_NONE});
    }
    return table_builder_finish(builder);
}
