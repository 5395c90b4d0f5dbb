// Compiled once per instruction set, with RLVR_ISA naming it.
#include "attention.h"
#include "multiply.h"
#include "recurrent.h"
#include "rows.h"

#define RLVR_QUOTE(name) #name
#define RLVR_NAME(name) RLVR_QUOTE(name)

namespace rlvr::RLVR_ISA {

const Kernels table{RLVR_NAME(RLVR_ISA), multiply, quantise, attend, attendBackward, deltaRule, deltaRuleBackward,
                    multiplyAdd, quantiseRow, rmsNorm, rmsNormBackward, swiglu, swigluBackward, rotate, softmax,
                    softmaxBackward, draw};

}  // namespace rlvr::RLVR_ISA
