// Implements three queries of a memory descriptor without a call into the library.
// benchdnn's reference for matmul makes them for each product, and a call is slow under QEMU.
#include "common/memory_desc.hpp"

extern "C" dnnl_status_t inline_query(const_dnnl_memory_desc_t md, dnnl_query_t what, void *result) {
    switch (what) {
        case dnnl_query_ndims_s32: *(int *)result = md->ndims; break;
        case dnnl_query_dims: *(const dnnl_dims_t **)result = &md->dims; break;
        case dnnl_query_data_type: *(dnnl_data_type_t *)result = md->data_type; break;
        default: return dnnl_memory_desc_query(md, what, result);
    }
    return dnnl_success;
}
