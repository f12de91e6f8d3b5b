/* An .eh_frame, after its address and the address and size of its code. */
#include "daemon/worker/cfi.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct {
        uint64_t address, code_address, code_size;
    } head;

    if (size < sizeof(head))
        return 0;
    memcpy(&head, data, sizeof(head));
    data += sizeof(head);
    size -= sizeof(head);

    uint64_t code_size = head.code_size % FUZZ_CODE_MAX;
    g_autoptr(GBytes) table = cfi_table(data, size, head.address, head.code_address, code_size);
    fuzz_check_table(table, code_size);
    cfi_locate(data, size, head.address);
    return 0;
}
