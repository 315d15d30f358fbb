// libtorch features that tch does not expose. Each function returns null on success, or an error
// message that is valid until the thread's next call.

#include <ATen/TensorIterator.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/StreamGuard.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

// ATen/cuda/CUDAGraph.h requires the CUDA toolkit, which the PyTorch wheel does not include. This
// declares the required subset, for the one libtorch version that tch binds. The symbols are weak
// so that a libtorch build without CUDA also links.
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal = 1 };

namespace at::cuda {
struct CUDAGraph {
  [[gnu::weak]] explicit CUDAGraph(bool keep_graph);
  [[gnu::weak]] ~CUDAGraph();
  [[gnu::weak]] void capture_begin(std::pair<unsigned long long, unsigned long long> pool,
                                   cudaStreamCaptureMode mode);
  [[gnu::weak]] void capture_end();
  [[gnu::weak]] void replay();

  alignas(16) char members[1024];  // libtorch 2.11 uses 104 bytes
};
}  // namespace at::cuda

namespace {

using at::Tensor;
using at::cuda::CUDAGraph;
using c10::IValue;

template <class Callback>
const char* guarded(Callback callback) {
  static thread_local std::string message;
  try {
    callback();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

IValue call_op(const char* name, const char* overload, std::vector<IValue> stack) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, overload).callBoxed(stack);
  return std::move(stack[0]);
}

Tensor* call(const char* name, const char* overload, std::vector<IValue> stack) {
  return new Tensor(call_op(name, overload, std::move(stack)).toTensor());
}

}  // namespace

extern "C" {

const char* shim_allows_bf16(bool* out) {
  return guarded([&] { *out = call_op("mkldnn::_is_mkldnn_bf16_supported", "", {}).toBool(); });
}

// No batch size hint is passed, so the packed layout supports inputs of any size.
const char* shim_pack_linear(const Tensor* weight, Tensor** out) {
  return guarded([&] { *out = call("mkldnn::_reorder_linear_weight", "", {*weight, IValue()}); });
}

const char* shim_linear(const Tensor* x, const Tensor* weight, const Tensor* bias, bool gelu,
                        Tensor** out) {
  return guarded([&] {
    *out = call("mkldnn::_linear_pointwise", "",
                {*x, *weight, *bias, gelu ? "gelu" : "none",
                 c10::List<std::optional<at::Scalar>>(), "none"});
  });
}

const char* shim_linear_plus(const Tensor* x, const Tensor* weight, const Tensor* bias,
                             const Tensor* other, Tensor** out) {
  return guarded([&] {
    *out = call("mkldnn::_linear_pointwise", "binary", {*x, *other, *weight, *bias, "add"});
  });
}

const char* shim_for_each_row(const Tensor* rows, void (*row_fn)(const void*, char*, size_t),
                              const void* context) {
  return guarded([&] {
    TORCH_CHECK(rows->use_count() == 1 && rows->storage().use_count() == 1,
                "rows shares its storage with another tensor");
    const Tensor starts = rows->select(-1, 0);
    const size_t length = rows->size(-1);
    const auto loop = [&](char** data, const int64_t* strides, int64_t inner, int64_t outer) {
      for (int64_t j = 0; j < outer; j++) {
        for (int64_t i = 0; i < inner; i++) {
          row_fn(context, *data + i * strides[0] + j * strides[1], length);
        }
      }
    };
    at::TensorIteratorConfig config;
    config.check_all_same_dtype(false).resize_outputs(false);
    config.add_output(starts).build().for_each(loop, 64);
  });
}

// Runs `callback` twice on a side stream, as capture requires: a warm-up that initialises the
// libraries for that stream, then the captured call. `callback` returns true on success.
const char* shim_capture(c10::DeviceIndex index, bool (*callback)(void*), void* context,
                         CUDAGraph** out) {
  return guarded([&] {
    const c10::Device device(c10::kCUDA, index);
    const c10::impl::VirtualGuardImpl cuda(c10::kCUDA);  // throws if libtorch has no CUDA
    cuda.synchronizeDevice(index);
    const c10::StreamGuard stream_guard(cuda.getStreamFromGlobalPool(device));
    TORCH_CHECK(callback(context), "the warm-up run before CUDA graph capture failed");
    cuda.synchronizeDevice(index);

    auto graph = std::make_unique<CUDAGraph>(false);
    graph->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
    const bool is_captured = callback(context);
    graph->capture_end();
    TORCH_CHECK(is_captured, "an operation failed during CUDA graph capture");
    *out = graph.release();
  });
}

const char* shim_replay(CUDAGraph* graph) {
  return guarded([&] { graph->replay(); });
}

void shim_delete_graph(CUDAGraph* graph) { delete graph; }
}
