"""Asks the processor which instruction sets it runs. Built without any of their flags."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #include <cpuid.h>
    static int has_f16c(void) { unsigned a, b, c, d; return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C); }
    static int newer_features(void) { unsigned a, b, c, d; return __get_cpuid_count(7, 1, &a, &b, &c, &d) ? a : 0; }
    #define HAS(feature) __builtin_cpu_supports(feature)
    #define HAS_AVX2 (HAS("avx2") && HAS("fma") && has_f16c())
    #define HAS_AVX_VNNI (HAS_AVX2 && (newer_features() & 1 << 4))
    #ifdef ACL_SIMDE
    #define HAS_AVX512 HAS_AVX2
    #define HAS_VNNI HAS_AVX2
    #else
    #define HAS_AVX512 (HAS_AVX2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
    #define HAS_VNNI (HAS_AVX512 && HAS("avx512vnni"))
    #endif
    #else
    #define HAS_AVX2 0
    #define HAS_AVX_VNNI 0
    #define HAS_AVX512 0
    #define HAS_VNNI 0
    #endif

    #if defined(__aarch64__)
    #define HAS_NEON 1
    #else
    #define HAS_NEON 0
    #endif

    #if defined(__aarch64__) && defined(__linux__)
    #include <sys/auxv.h>
    #define HAS_DOTPROD ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
    #define HAS_HALVES ((getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0)
    #elif defined(__aarch64__) && defined(__APPLE__)
    #include <sys/sysctl.h>
    static int has_feature(const char *name) {
        int present = 0;
        size_t size = sizeof present;
        return sysctlbyname(name, &present, &size, NULL, 0) == 0 && present;
    }
    #define HAS_DOTPROD has_feature("hw.optional.arm.FEAT_DotProd")
    #define HAS_HALVES has_feature("hw.optional.arm.FEAT_FP16")
    #else
    #define HAS_HALVES 0
    #define HAS_DOTPROD 0
    #endif

    #if defined(__x86_64__) && !defined(ACL_SIMDE)
    #define HAS_BFLOAT16 (HAS_VNNI && (newer_features() & 1 << 5) && __builtin_cpu_is("amd"))
    #elif defined(__aarch64__) && defined(__linux__) && defined(HWCAP2_BF16)
    #define HAS_BFLOAT16 ((getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0)
    #else
    #define HAS_BFLOAT16 0
    #endif

    #if defined(__aarch64__) && defined(__linux__) && defined(HWCAP2_I8MM)
    #define HAS_MATRICES ((getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0)
    #else
    #define HAS_MATRICES 0
    #endif
    """
    bint HAS_AVX2, HAS_AVX_VNNI, HAS_AVX512, HAS_VNNI, HAS_NEON, HAS_DOTPROD, HAS_HALVES, HAS_BFLOAT16, HAS_MATRICES


def supported_instruction_sets():
    """Their names, the fastest first."""
    found = {"avx512vnni": HAS_VNNI, "avx512": HAS_AVX512, "avxvnni": HAS_AVX_VNNI, "avx2": HAS_AVX2,
             "neondot": HAS_DOTPROD, "neon": HAS_NEON}
    return [name for name, present in found.items() if present] + ["generic"]


def has_bfloat16_products():
    """Whether the vector unit has them at twice F32's rate. Intel's and Apple's cores are not known to."""
    return HAS_BFLOAT16


def has_half_arithmetic():
    return HAS_HALVES


def has_byte_matrices():
    """Whether it has Arm's i8mm. Apple's cores are not known to gain by it."""
    return HAS_MATRICES
