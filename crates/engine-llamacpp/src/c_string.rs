//! Text that llama.cpp hands over.

use std::ffi::{CStr, c_char};

/// # Safety
/// `pointer` is null or a string that ends in NUL.
pub(crate) unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}
