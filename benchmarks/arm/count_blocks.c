/* A plugin for qemu 7.2. Each getppid() of the guest writes the blocks that ran since the one before to $BLOCKS, a
   line for each: its count, and then its instruction words. Debian ships no header for plugins, hence the prototypes. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t qemu_plugin_tb_n_insns(void *translation);
void *qemu_plugin_tb_get_insn(void *translation, size_t position);
const void *qemu_plugin_insn_data(void *instruction);
void qemu_plugin_register_vcpu_tb_exec_inline(void *translation, int operation, void *target, uint64_t operand);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, void (*callback)(uint64_t, unsigned, int64_t));

int qemu_plugin_version = 1;

enum { ADD_TO_WORD = 0, GETPPID = 173 };

static struct Block {
    struct Block *next;
    uint64_t count;
    size_t length;
    uint32_t words[];
} *blocks;

static void on_translation(uint64_t plugin, void *translation) {
    size_t length = qemu_plugin_tb_n_insns(translation);
    struct Block *block = calloc(1, sizeof *block + 4 * length);
    for (size_t i = 0; i < length; i++) {
        memcpy(block->words + i, qemu_plugin_insn_data(qemu_plugin_tb_get_insn(translation, i)), 4);
    }
    block->length = length;
    block->next = blocks;
    blocks = block;
    qemu_plugin_register_vcpu_tb_exec_inline(translation, ADD_TO_WORD, &block->count, 1);
}

static void on_system_call(uint64_t plugin, unsigned cpu, int64_t number) {
    if (number != GETPPID) return;
    FILE *out = fopen(getenv("BLOCKS"), "w");
    for (struct Block *block = blocks; block; block = block->next) {
        if (!block->count) continue;
        fprintf(out, "%" PRIu64, block->count);
        for (size_t i = 0; i < block->length; i++) fprintf(out, " %08x", block->words[i]);
        fputc('\n', out);
        block->count = 0;
    }
    fclose(out);
}

int qemu_plugin_install(uint64_t plugin, void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(plugin, on_system_call);
    return 0;
}
