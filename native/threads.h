// The threads that run the fused kernels.
//
// OpenMP gives each thread a fixed share and waits for all of them, so one core that is busy with another program
// holds up every operator. Here a thread takes the next piece when it is free, and the caller waits only for pieces
// that were taken. Each piece writes its own outputs, so results do not depend on who takes which.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace rlvr {

// Counts the calling thread.
void setKernelThreads(int count);
int kernelThreads();

// Calls work(begin, end) on ranges that cover [0, count). All but the last are a multiple of `grain` long.
void shareWork(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> work);

}  // namespace rlvr
