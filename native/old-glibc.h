// Included first in every source of the prebuilt addon, so that a newer system builds one that loads on glibc 2.28
// and GCC 8's libstdc++, as LibTorch does. src/setup/prebuild.ts checks the result, and names any symbol to add here.
#pragma once

// libstdc++ reads this variable of glibc 2.32 to skip atomic operations. Node always has several threads.
#define _SYS_SINGLE_THREADED_H
static constexpr char __libc_single_threaded = 0;

__asm__(".symver log, log@GLIBC_2.2.5");
// std::condition_variable::wait
__asm__(
    ".symver _ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE,"
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE@GLIBCXX_3.4.11");
