// LibTorch's operators, typed. Arguments follow the operator's schema; a name ending in `Into` works in place.
import { addon, type Handles } from "./addon.js";
import { type Dtype, dtypes, Tensor } from "./tensor.js";

function adopt(result: Handles): unknown {
  if (Array.isArray(result)) return result.map(adopt);
  return result === undefined ? undefined : new Tensor(result);
}

/** `name` is `namespace::operator.overload`. It is looked up on first use. */
export function operator<Args extends unknown[], Result = Tensor>(name: string): (...args: Args) => Result {
  let call: ((...args: unknown[]) => Handles) | undefined;
  return (...args) => {
    call ??= addon().operator(name.replace(/\..*/, ""), name.split(".")[1] ?? "");
    return adopt(call(...args)) as Result;
  };
}

type T = Tensor;
type Options = [dtype?: number, layout?: undefined, device?: string];

export const abs = operator<[T]>("aten::abs");
export const add = operator<[T, T]>("aten::add.Tensor");
export const addInto = operator<[T, T]>("aten::add_.Tensor");
export const addMatmul = operator<[T, left: T, right: T]>("aten::addmm");
export const addProduct = operator<[T, T, T]>("aten::addcmul");
export const addScalar = operator<[T, number]>("aten::add.Scalar");
export const argmax = operator<[T, dim: number, keep: boolean]>("aten::argmax");
export const argsort = operator<[T]>("aten::argsort");
export const blockDiagonal = operator<[T[]]>("aten::block_diag");
export const bucketize = operator<[T, boundaries: T]>("aten::bucketize.Tensor");
export const cat = operator<[T[], dim: number]>("aten::cat");
export const clamp = operator<[T, min: number | undefined, max?: number]>("aten::clamp");
export const contiguous = operator<[T]>("aten::contiguous");
export const copyInto = operator<[T, source: T]>("aten::copy_");
export const cos = operator<[T]>("aten::cos");
export const cumsum = operator<[T, dim: number]>("aten::cumsum");
export const detach = operator<[T]>("aten::detach");
export const div = operator<[T, T]>("aten::div.Tensor");
export const embedding = operator<[table: T, ids: T]>("aten::embedding");
export const exp = operator<[T]>("aten::exp");
export const expand = operator<[T, shape: number[]]>("aten::expand");
export const gather = operator<[T, dim: number, index: T]>("aten::gather");
export const indexCopyInto = operator<[T, dim: number, index: T, source: T]>("aten::index_copy_");
const indexSelect = operator<[T, dim: number, index: T]>("aten::index_select");
export const largest = operator<[T, dims: number[], keep: boolean]>("aten::amax");
export const lessThan = operator<[T, T]>("aten::lt.Tensor");
export const linear = operator<[T, weight: T, bias?: T]>("aten::linear");
export const logSoftmax = operator<[T, dim: number]>("aten::log_softmax.int");
export const lowerTriangle = operator<[T, diagonal: number]>("aten::tril");
export const matmul = operator<[T, T]>("aten::matmul");
export const minimum = operator<[T, T]>("aten::minimum");
export const mulInto = operator<[T, T]>("aten::mul_.Tensor");
export const mul = operator<[T, T]>("aten::mul.Tensor");
export const narrow = operator<[T, dim: number, start: number, length: number]>("aten::narrow");
export const outer = operator<[T, T]>("aten::outer");
export const pad = operator<[T, beforeAndAfter: number[], value?: number]>("aten::constant_pad_nd");
export const repeat = operator<[T, times: number[]]>("aten::repeat");
export const reshape = operator<[T, shape: number[]]>("aten::reshape");
export const scale = operator<[T, number]>("aten::mul.Scalar");
export const scatterAddInto = operator<[T, dim: number, index: T, source: T]>("aten::scatter_add_");
export const searchSorted =
  operator<[sorted: T, values: T, int32: false, right: boolean]>("aten::searchsorted.Tensor");
export const select = operator<[T, dim: number, index: number]>("aten::select.int");
export const sigmoid = operator<[T]>("aten::sigmoid");
export const silu = operator<[T]>("aten::silu");
export const sin = operator<[T]>("aten::sin");
export const softmax = operator<[T, dim: number]>("aten::softmax.int");
export const softplus = operator<[T]>("aten::softplus");
export const split = operator<[T, sizes: number[], dim: number], T[]>("aten::split_with_sizes");
export const stack = operator<[T[]]>("aten::stack");
export const sub = operator<[T, T]>("aten::sub.Tensor");
export const sum = operator<[T, dims: number[], keep: boolean]>("aten::sum.dim_IntList");
export const tanh = operator<[T]>("aten::tanh");
export const topK = operator<[T, count: number], [values: T, indices: T]>("aten::topk");
export const transpose = operator<[T, number, number]>("aten::transpose.int");
export const where = operator<[condition: T, T, T]>("aten::where.self");
export const gelu = operator<[T, approximate: "tanh" | "none"]>("aten::gelu");
export const rmsNorm = operator<[T, shape: number[], weight: T, epsilon: number]>("aten::rms_norm");
export const layerNorm =
  operator<[T, shape: number[], weight: T, bias: T, epsilon: number]>("aten::layer_norm");
export const norms = operator<[T[]], T[]>("aten::_foreach_norm.Scalar");
export const scaleAllInto = operator<[T[], number], void>("aten::_foreach_mul_.Scalar");
export const adamWInto = operator<
  [
    weights: T[],
    gradients: T[],
    means: T[],
    squares: T[],
    maxima: [],
    steps: T[],
    learningRate: number,
    beta1: number,
    beta2: number,
    weightDecay: number,
    epsilon: number,
    amsgrad: false,
    maximise: false,
  ],
  void
>("aten::_fused_adamw_");

const indexOp = operator<[T, indices: T[]]>("aten::index.Tensor");
const emptyOp = operator<[number[], ...Options]>("aten::empty.memory_format");
const zerosOp = operator<[number[], ...Options]>("aten::zeros");
const fullOp = operator<[number[], value: number, ...Options]>("aten::full");
const solveOp = operator<[T, T, upper: boolean, left: boolean, unitDiagonal: boolean]>(
  "aten::linalg_solve_triangular",
);
const toOp =
  operator<
    [
      T,
      dtype: number | undefined,
      layout: undefined,
      device: string | undefined,
      pinned: undefined,
      nonBlocking?: boolean,
    ]
  >("aten::to.dtype_layout");

export function empty(shape: number[], dtype: Dtype, device = "cpu"): Tensor {
  return emptyOp(shape, dtypes[dtype].code, undefined, device);
}

export function zeros(shape: number[], dtype: Dtype, device = "cpu"): Tensor {
  return zerosOp(shape, dtypes[dtype].code, undefined, device);
}

/** MPS compiles and keeps a graph for each shape of `index_select`, which is the faster on a CPU. */
export function rowsOf(tensor: Tensor, rows: Tensor): Tensor {
  return tensor.device === "cpu" ? indexSelect(tensor, 0, rows) : indexOp(tensor, [rows]);
}

/** In fp32. */
export function filled(shape: number[], value: number, device = "cpu"): Tensor {
  return fullOp(shape, value, dtypes.f32.code, undefined, device);
}

/** The x for which `matrix · x = right`, reading only what is below the diagonal and taking the diagonal as ones. */
export function solveUnitLower(matrix: Tensor, right: Tensor): Tensor {
  return solveOp(matrix, right, false, true, true);
}

/** Shares memory with `tensor` if nothing has to change. CUDA stages an upload, so that need not wait for it. */
export function to(tensor: Tensor, dtype?: Dtype, device?: string): Tensor {
  return toOp(tensor, dtype && dtypes[dtype].code, undefined, device, undefined, device?.startsWith("cuda"));
}
