/* Calls FUNCTION for each request on stdin, and answers with its status and every tensor. See programs.py. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static struct { char *memory; size_t bytes; } tensors[32];
static int tensor_count;

static void receive(void *into, size_t bytes)
{
    if (fread(into, 1, bytes, stdin) != bytes) exit(0);
}

static ptrdiff_t receive_number(void)
{
    int64_t number;
    receive(&number, sizeof number);
    return (ptrdiff_t)number;
}

static void *receive_tensor(void)
{
    const size_t bytes = (size_t)receive_number(), offset = (size_t)receive_number();
    char *const memory = malloc(bytes);
    receive(memory, bytes);
    tensors[tensor_count].memory = memory;
    tensors[tensor_count++].bytes = bytes;
    return memory + offset;
}

#define NUMBER(member) args.member = receive_number();
#define TENSOR(member) args.member = receive_tensor();
#define SCALAR(member) receive(&args.member, sizeof args.member);
#define SCRATCH(member, size) if (!args.member.data) args.member.data = malloc(args.member.bytes = size);

int main(void)
{
    for (;; tensor_count = 0) {
        static ARGS args;
        const ptrdiff_t batches = receive_number();
        MEMBERS
        putchar(FUNCTION(&args, batches));
        for (int k = 0; k < tensor_count; k++) {
            fwrite(tensors[k].memory, 1, tensors[k].bytes, stdout);
            free(tensors[k].memory);
        }
        fflush(stdout);
    }
}
