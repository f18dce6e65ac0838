# POSIX threads, atomics and the clock.

from libc.stdint cimport uint64_t


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_trylock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_broadcast(pthread_cond_t*)

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef extern from * nogil:
    """
    #include <time.h>
    #define acl_load(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
    #define acl_store(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
    #define acl_add(p, value) __atomic_fetch_add(p, value, __ATOMIC_ACQ_REL)
    #define acl_swap_if(p, seen, to) __atomic_compare_exchange_n(p, seen, to, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
    #if defined(__x86_64__)
    #define acl_pause() __builtin_ia32_pause()
    #elif defined(__aarch64__)
    #define acl_pause() __asm__ volatile("yield")
    #else
    #define acl_pause() ((void)0)
    #endif
    static inline double acl_seconds(void) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        return now.tv_sec + 1e-9 * now.tv_nsec;
    }
    """
    uint64_t atomic_load "acl_load" (uint64_t* p)
    void atomic_store "acl_store" (uint64_t* p, uint64_t value)
    void atomic_add "acl_add" (uint64_t* p, uint64_t value)
    bint swap_if "acl_swap_if" (uint64_t* p, uint64_t* seen, uint64_t value)
    void pause "acl_pause" ()
    double seconds "acl_seconds" ()
