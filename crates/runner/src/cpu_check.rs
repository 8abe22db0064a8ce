//! Ends a runner that was built for features that this CPU lacks, naming them on standard error.
//!
//! Any compiled function may use those features, and `is_x86_feature_detected!` is a constant `true`
//! for them. So the check is written in assembly, asks the CPU or the kernel itself, and runs as
//! the program's first constructor: before `main`, and before those of an engine's C++.

use std::arch::naked_asm;
use std::mem::offset_of;

/// The linker sorts these sections by number, and puts the unnumbered ones last.
#[used]
#[unsafe(link_section = ".init_array.00001")]
static CONSTRUCTOR: extern "C" fn() = check;

static BEFORE_NAMES: Text<64> =
    Text::new("this runner was built for features that this CPU lacks:");
static AFTER_NAMES: Text<128> =
    Text::new(". Build it again for this CPU, with `pocketbench build`\n");

/// A string whose layout assembly can rely on: the length, then the bytes.
#[repr(C)]
struct Text<const ROOM: usize> {
    length: u32,
    bytes: [u8; ROOM],
}

impl<const ROOM: usize> Text<ROOM> {
    const fn new(text: &str) -> Self {
        let mut bytes = [0; ROOM];
        bytes.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        Self { length: text.len() as u32, bytes }
    }
}

#[repr(C)]
struct Feature {
    /// With a space before it.
    name: Text<20>,
    source: Source,
    /// Its bit in `source`, or 0 if this build doesn't use the feature.
    mask: u32,
}

macro_rules! features {
    ($($source:expr => { $($name:literal: $bit:literal),* $(,)? })*) => {
        static FEATURES: [Feature; COUNT] = [$($(Feature {
            name: Text::new(concat!(" ", $name)),
            source: $source,
            mask: (cfg!(target_feature = $name) as u32) << $bit,
        },)*)*];
        const COUNT: usize = [$($($name,)*)*].len();
    };
}

/// A register of `cpuid`'s answer.
#[cfg(target_arch = "x86_64")]
#[repr(C)]
struct Source {
    leaf: u32,
    subleaf: u32,
    /// 0 to 3, for EAX to EDX.
    register: u32,
    /// The bits of XCR0 for the registers that the system must also have turned on.
    state: u32,
}

#[cfg(target_arch = "x86_64")]
impl Source {
    const fn new(leaf: u32, subleaf: u32, register: char) -> Self {
        Self { leaf, subleaf, register: register as u32 - 'a' as u32, state: 0 }
    }

    const fn with_ymm(self) -> Self {
        Self { state: 0x06, ..self }
    }

    const fn with_zmm(self) -> Self {
        Self { state: 0xe6, ..self }
    }
}

// Left out: those that no compiler or library uses unasked, such as `xsaves` and `rdseed`.
#[cfg(target_arch = "x86_64")]
features! {
    Source::new(1, 0, 'c') => {
        "sse3": 0, "pclmulqdq": 1, "ssse3": 9, "cmpxchg16b": 13, "sse4.1": 19, "sse4.2": 20,
        "movbe": 22, "popcnt": 23, "aes": 25,
    }
    Source::new(0x8000_0001, 0, 'c') => { "lzcnt": 5, "sse4a": 6, "tbm": 21 }
    Source::new(7, 0, 'b') => { "bmi1": 3, "bmi2": 8, "adx": 19, "sha": 29 }
    Source::new(7, 0, 'c') => { "gfni": 8 }
    Source::new(1, 0, 'c').with_ymm() => { "fma": 12, "avx": 28, "f16c": 29 }
    Source::new(7, 0, 'b').with_ymm() => { "avx2": 5 }
    Source::new(7, 0, 'c').with_ymm() => { "vaes": 9, "vpclmulqdq": 10 }
    Source::new(7, 1, 'a').with_ymm() => { "avxvnni": 4, "avxifma": 23 }
    Source::new(7, 1, 'd').with_ymm() => { "avxvnniint8": 4, "avxneconvert": 5, "avxvnniint16": 10 }
    Source::new(7, 0, 'b').with_zmm() => {
        "avx512f": 16, "avx512dq": 17, "avx512ifma": 21, "avx512cd": 28, "avx512bw": 30,
        "avx512vl": 31,
    }
    Source::new(7, 0, 'c').with_zmm() => {
        "avx512vbmi": 1, "avx512vbmi2": 6, "avx512vnni": 11, "avx512bitalg": 12,
        "avx512vpopcntdq": 14,
    }
    Source::new(7, 0, 'd').with_zmm() => { "avx512fp16": 23 }
    Source::new(7, 1, 'a').with_zmm() => { "avx512bf16": 5 }
}

/// r8: the feature in hand. r9: XCR0. r10: whether one was missing.
// SAFETY: it keeps rbx, the one callee-saved register that it uses, and reads only the statics above.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
extern "C" fn check() {
    naked_asm!(
        "push rbx; xor r9d, r9d; xor r10d, r10d",
        // `xgetbv` is itself illegal unless OSXSAVE is set.
        "mov eax, 1; cpuid; bt ecx, 27; jnc 2f",
        "xor ecx, ecx; xgetbv; mov r9d, eax",
        "2: lea r8, [rip + {features}]",
        "3: cmp dword ptr [r8 + {mask}], 0; je 6f",
        "mov eax, [r8 + {state}]; and eax, r9d; cmp eax, [r8 + {state}]; jne 4f",
        // A leaf beyond the last one answers with another's bits.
        "mov eax, [r8 + {leaf}]; and eax, 0x80000000; cpuid; cmp eax, [r8 + {leaf}]; jb 4f",
        "mov eax, [r8 + {leaf}]; mov ecx, [r8 + {subleaf}]; cpuid",
        "push rdx; push rcx; push rbx; push rax",
        "mov eax, [r8 + {register}]; mov eax, [rsp + 8 * rax]; add rsp, 32",
        "test eax, [r8 + {mask}]; jnz 6f",
        // It is missing.
        "4: bts r10d, 0; jc 5f",
        "lea rsi, [rip + {before}]; call 8f",
        "5: lea rsi, [r8 + {name}]; call 8f",
        // On to the next.
        "6: add r8, {size}; lea rax, [rip + {features} + {size} * {count}]; cmp r8, rax; jb 3b",
        "test r10d, r10d; jnz 7f",
        "pop rbx; ret",
        "7: lea rsi, [rip + {after}]; call 8f",
        "mov edi, 1; mov eax, {exit}; syscall",
        // Writes the `Text` at rsi.
        "8: mov edx, [rsi]; add rsi, 4; mov edi, 2; mov eax, {write}; syscall; ret",
        features = sym FEATURES,
        before = sym BEFORE_NAMES,
        after = sym AFTER_NAMES,
        count = const COUNT,
        size = const size_of::<Feature>(),
        name = const offset_of!(Feature, name),
        mask = const offset_of!(Feature, mask),
        leaf = const offset_of!(Feature, source.leaf),
        subleaf = const offset_of!(Feature, source.subleaf),
        register = const offset_of!(Feature, source.register),
        state = const offset_of!(Feature, source.state),
        write = const libc::SYS_write,
        exit = const libc::SYS_exit_group,
    )
}

/// An entry of the auxiliary vector.
#[cfg(target_arch = "aarch64")]
type Source = u32;

#[cfg(target_arch = "aarch64")]
features! {
    libc::AT_HWCAP as Source => {
        "aes": 3, "sha2": 6, "crc": 7, "lse": 8, "fp16": 10, "rdm": 12, "jsconv": 13, "fcma": 14,
        "rcpc": 15, "sha3": 17, "sm4": 19, "dotprod": 20, "sve": 22, "fhm": 23, "rcpc2": 26,
    }
    libc::AT_HWCAP2 as Source => { "sve2": 1, "frintts": 8, "i8mm": 13, "bf16": 14 }
}

/// x19: the feature in hand. x20: how many are left. x21: whether one was missing.
// SAFETY: it keeps the callee-saved registers that it uses, and reads only the statics above.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
extern "C" fn check() {
    naked_asm!(
        "stp x19, x20, [sp, #-32]!; stp x21, x30, [sp, #16]",
        "adrp x19, {features}; add x19, x19, :lo12:{features}; mov x20, #{count}; mov x21, #0",
        "3: ldr w0, [x19, #{source}]; bl {getauxval}",
        "ldr w1, [x19, #{mask}]; bics wzr, w1, w0; b.eq 6f",
        // It is missing.
        "cbnz x21, 5f; mov x21, #1",
        "adrp x1, {before}; add x1, x1, :lo12:{before}; bl 8f",
        "5: add x1, x19, #{name}; bl 8f",
        // On to the next.
        "6: add x19, x19, #{size}; subs x20, x20, #1; b.ne 3b",
        "cbnz x21, 7f",
        "ldp x21, x30, [sp, #16]; ldp x19, x20, [sp], #32; ret",
        "7: adrp x1, {after}; add x1, x1, :lo12:{after}; bl 8f",
        "mov x0, #1; mov x8, #{exit}; svc #0",
        // Writes the `Text` at x1.
        "8: ldr w2, [x1], #4; mov x0, #2; mov x8, #{write}; svc #0; ret",
        features = sym FEATURES,
        before = sym BEFORE_NAMES,
        after = sym AFTER_NAMES,
        getauxval = sym libc::getauxval,
        count = const COUNT,
        size = const size_of::<Feature>(),
        name = const offset_of!(Feature, name),
        mask = const offset_of!(Feature, mask),
        source = const offset_of!(Feature, source),
        write = const libc::SYS_write,
        exit = const libc::SYS_exit_group,
    )
}
