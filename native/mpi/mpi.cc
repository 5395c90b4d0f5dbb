// The few collectives that data-parallel training needs, over plain memory. It is a separate addon, built only
// when a run starts under mpirun, and it knows nothing of LibTorch.
#include <mpi.h>
#include <napi.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <vector>

namespace {

using Call = Napi::CallbackInfo;

int worldSize() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

// Returns [rank, size]. Every later call must come from the same thread.
Napi::Value start(const Call& call) {
  int provided = 0, rank = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  auto place = Napi::Array::New(call.Env(), 2);
  place.Set(0u, rank);
  place.Set(1u, worldSize());
  return place;
}

// (address, count): sums floats over the ranks, in place. One rank adds and tells the rest, so all get the same bits.
void sum(const Call& call) {
  float* values = call[0].As<Napi::External<float>>().Data();
  const size_t length = call[1].As<Napi::Number>().Int64Value();
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  constexpr size_t kPiece = 1 << 24;
  for (size_t done = 0; done < length; done += kPiece) {
    float* data = values + done;
    const int count = int(std::min(kPiece, length - done));
    MPI_Reduce(rank == 0 ? MPI_IN_PLACE : data, data, count, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Bcast(data, count, MPI_FLOAT, 0, MPI_COMM_WORLD);
  }
}

// Every rank gives a Uint8Array, and gets all of them in rank order.
Napi::Value gather(const Call& call) {
  auto own = call[0].As<Napi::Uint8Array>();
  const int size = worldSize();
  if (own.ByteLength() > size_t(INT_MAX / size)) throw Napi::Error::New(call.Env(), "too much to gather at once");
  const int length = int(own.ByteLength());
  std::vector<int> lengths(size), starts(size + 1);
  MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD);
  for (int rank = 0; rank < size; rank++) starts[rank + 1] = starts[rank] + lengths[rank];
  std::vector<uint8_t> all(starts[size]);
  MPI_Allgatherv(own.Data(), length, MPI_BYTE, all.data(), lengths.data(), starts.data(), MPI_BYTE, MPI_COMM_WORLD);
  auto parts = Napi::Array::New(call.Env(), size);
  for (int rank = 0; rank < size; rank++) {
    parts.Set(rank, Napi::Buffer<uint8_t>::Copy(call.Env(), all.data() + starts[rank], lengths[rank]));
  }
  return parts;
}

Napi::Object initialise(Napi::Env env, Napi::Object exports) {
  exports.Set("start", Napi::Function::New(env, start));
  exports.Set("sum", Napi::Function::New(env, sum));
  exports.Set("gather", Napi::Function::New(env, gather));
  exports.Set("finish", Napi::Function::New(env, [](const Call&) { MPI_Finalize(); }));
  return exports;
}

}  // namespace

NODE_API_MODULE(rlvr_mpi, initialise)
