// Stands in for a BIOS and a boot loader: jumps to the PVH entry of a kernel that is already in
// RAM. ice_lake.py defines IMAGE_START, IMAGE_END and KERNEL_ENTRY.

#define ROM_BASE 0xf0000

        .code16
rom:
        cli
        lgdtl   %cs:gdt_pointer - rom
        mov     $0x11, %eax             // Protected mode, caches on.
        mov     %eax, %cr0
        ljmpl   $8, $ROM_BASE + protected_mode - rom

        .code32
protected_mode:
        mov     $16, %eax
        mov     %eax, %ds
        mov     %eax, %es
        mov     %eax, %ss

        // Bochs reads a RAM image into consecutive host blocks, but gives the guest those blocks
        // in order of first use. The image only lines up if its pages are used first, in order.
        mov     $IMAGE_START, %esi
1:      mov     (%esi), %eax
        add     $4096, %esi
        cmp     $IMAGE_END, %esi
        jb      1b

        mov     $IMAGE_START, %ebx      // The image begins with the PVH start info.
        mov     $KERNEL_ENTRY, %eax
        jmp     *%eax

        .balign 8
gdt:
        .quad   0
        .quad   0x00cf9b000000ffff      // Flat code.
        .quad   0x00cf93000000ffff      // Flat data.
gdt_pointer:
        .word   gdt_pointer - gdt - 1
        .long   ROM_BASE + gdt - rom

        .code16
        .org    0xfff0                  // The reset vector.
        ljmp    $ROM_BASE >> 4, $0
        .org    0x10000
