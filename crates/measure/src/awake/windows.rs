//! Windows, where a thread asks for it.

use windows_sys::Win32::System::Power::{
    ES_CONTINUOUS, ES_DISPLAY_REQUIRED, ES_SYSTEM_REQUIRED, SetThreadExecutionState,
};

/// The request is the calling thread's, so that thread must drop this.
pub struct Awake;

impl Awake {
    pub fn keep() -> Self {
        // A laptop with Modern Standby starts to sleep when its display goes off.
        // SAFETY: the call has no preconditions.
        unsafe {
            SetThreadExecutionState(ES_CONTINUOUS | ES_SYSTEM_REQUIRED | ES_DISPLAY_REQUIRED)
        };
        Self
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        // SAFETY: the call has no preconditions.
        unsafe { SetThreadExecutionState(ES_CONTINUOUS) };
    }
}
