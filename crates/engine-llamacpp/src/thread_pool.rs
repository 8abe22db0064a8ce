use std::ptr::NonNull;

use anyhow::{Context, Result, ensure};
use llama_cpp_sys_2 as sys;

use crate::library::Library;

type New = unsafe extern "C" fn(*mut sys::ggml_threadpool_params) -> *mut sys::ggml_threadpool;
type Free = unsafe extern "C" fn(*mut sys::ggml_threadpool);

/// Worker threads that live across tokens, with the same defaults as llama.cpp's own tools.
pub(crate) struct ThreadPool {
    pool: NonNull<sys::ggml_threadpool>,
    free: Free,
}

impl ThreadPool {
    pub(crate) fn new(library: &Library, threads: u32) -> Result<Self> {
        const MOST: u32 = 512; // GGML_MAX_N_THREADS, which the bindings leave out
        ensure!(threads <= MOST, "llama.cpp runs at most {MOST} threads");
        // SAFETY: these are the signatures in ggml-cpu.h, and a null address becomes `None`.
        let (new, free): (Option<New>, Option<Free>) = unsafe {
            use std::ffi::c_void;
            use std::mem::transmute;
            (
                transmute::<*mut c_void, Option<New>>(library.cpu_function(c"ggml_threadpool_new")),
                transmute::<*mut c_void, Option<Free>>(
                    library.cpu_function(c"ggml_threadpool_free"),
                ),
            )
        };
        let (new, free) = new.zip(free).context("ggml's CPU backend has no thread pool")?;
        // SAFETY: the parameters are ggml's own defaults, and are only read during the call.
        let pool = unsafe { new(&mut sys::ggml_threadpool_params_default(threads.try_into()?)) };
        Ok(Self { pool: NonNull::new(pool).context("ggml can't start its threads")?, free })
    }

    pub(crate) fn as_ptr(&self) -> *mut sys::ggml_threadpool {
        self.pool.as_ptr()
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        // SAFETY: a context owns its pool, so none is left that uses this one.
        unsafe { (self.free)(self.as_ptr()) }
    }
}
