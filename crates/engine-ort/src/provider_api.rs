//! The calls for plug-in providers and node assignment, which came with version 24 of the C API.
//!
//! `ort` declares them only at an API level that would refuse older runtimes for CPU rows too. The
//! C API is a table of functions that only ever grows at its end, so they are taken from it by place.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::ptr::{self, NonNull};

use anyhow::Result;
use ort::AsPointer;
use ort::environment::Environment;
use ort::session::Session;
use ort::session::builder::SessionBuilder;
use ort::sys::{OrtApiBase, OrtEnv, OrtSessionOptions, OrtStatusPtr};

use crate::tensor::check;

pub(crate) const VERSION: u32 = 24;

/// Places in `OrtApi`, from 0, under the names that onnxruntime_c_api.h gives them.
#[derive(Clone, Copy)]
enum Call {
    RegisterExecutionProviderLibrary = 301,
    GetEpDevices = 303,
    SessionOptionsAppendExecutionProviderV2 = 304,
    HardwareDeviceType = 307,
    HardwareDeviceVendor = 309,
    EpDeviceEpName = 312,
    EpDeviceDevice = 316,
    SessionGetEpGraphAssignmentInfo = 407,
    EpAssignedSubgraphGetEpName = 408,
    EpAssignedSubgraphGetNodes = 409,
    EpAssignedNodeGetName = 410,
    EpAssignedNodeGetOperatorType = 412,
}

/// `OrtHardwareDeviceType_NPU`.
const NPU: i32 = 2;

type Handle = *const c_void;
type Text = *const c_char;
type Property<T> = unsafe extern "system" fn(Handle) -> T;

#[derive(Clone, Copy)]
pub(crate) struct ProviderApi(&'static [usize; Call::EpAssignedNodeGetOperatorType as usize + 1]);

/// Hardware as one provider offers it. It lives as long as the environment.
pub(crate) struct Device {
    handle: Handle,
    pub(crate) provider: String,
    pub(crate) vendor: String,
    pub(crate) is_npu: bool,
}

/// A node of the graph, before any provider fused it with others.
pub(crate) struct AssignedNode {
    pub(crate) provider: String,
    pub(crate) name: String,
    pub(crate) operator: String,
}

impl ProviderApi {
    /// # Safety
    /// `base` is that of a runtime which is never unloaded.
    pub(crate) unsafe fn new(base: &OrtApiBase) -> Option<Self> {
        // SAFETY: a runtime that has this version returns a static table with all of its calls.
        unsafe {
            NonNull::new((base.GetApi)(VERSION).cast_mut()).map(|api| Self(api.cast().as_ref()))
        }
    }

    pub(crate) fn register(self, environment: &Environment, name: &str, file: &Path) -> Result<()> {
        type Register = unsafe extern "system" fn(*const OrtEnv, Text, Text) -> OrtStatusPtr;
        let (name, file) =
            (CString::new(name)?, CString::new(file.as_os_str().as_encoded_bytes())?);
        // SAFETY: this is the call's signature, and its arguments outlive it.
        unsafe {
            let register: Register = self.function(Call::RegisterExecutionProviderLibrary);
            check(register(environment.ptr(), name.as_ptr(), file.as_ptr()))
        }
    }

    pub(crate) fn devices(self, environment: &Environment) -> Result<Vec<Device>> {
        // SAFETY: these are the calls' signatures, and each handle is of the kind that it takes.
        unsafe {
            let device = |handle| {
                let hardware = self.function::<Property<Handle>>(Call::EpDeviceDevice)(handle);
                let text = |call, of| copy(self.function::<Property<Text>>(call)(of));
                Device {
                    handle,
                    provider: text(Call::EpDeviceEpName, handle),
                    vendor: text(Call::HardwareDeviceVendor, hardware),
                    is_npu: self.function::<Property<i32>>(Call::HardwareDeviceType)(hardware)
                        == NPU,
                }
            };
            Ok(self
                .list(Call::GetEpDevices, environment.ptr().cast())?
                .into_iter()
                .map(device)
                .collect())
        }
    }

    pub(crate) fn append(
        self,
        builder: &mut SessionBuilder,
        environment: &Environment,
        device: &Device,
        options: &Options,
    ) -> Result<()> {
        type Append = unsafe extern "system" fn(
            *mut OrtSessionOptions,
            *const OrtEnv,
            *const Handle,
            usize,
            *const Text,
            *const Text,
            usize,
        ) -> OrtStatusPtr;
        let (keys, values) = options.pointers();
        // SAFETY: this is the call's signature, and each list is as long as it is said to be.
        unsafe {
            let append: Append = self.function(Call::SessionOptionsAppendExecutionProviderV2);
            let (builder, environment, count) = (builder.ptr_mut(), environment.ptr(), keys.len());
            check(append(
                builder,
                environment,
                &device.handle,
                1,
                keys.as_ptr(),
                values.as_ptr(),
                count,
            ))
        }
    }

    /// Fails unless the session was told to record it.
    pub(crate) fn assignment(self, session: &Session) -> Result<Vec<AssignedNode>> {
        let mut nodes = Vec::new();
        // SAFETY: each handle is of the kind that its call takes, and lives as long as the session.
        unsafe {
            for part in self.list(Call::SessionGetEpGraphAssignmentInfo, session.ptr().cast())? {
                let provider = self.text(Call::EpAssignedSubgraphGetEpName, part)?;
                for node in self.list(Call::EpAssignedSubgraphGetNodes, part)? {
                    nodes.push(AssignedNode {
                        provider: provider.clone(),
                        name: self.text(Call::EpAssignedNodeGetName, node)?,
                        operator: self.text(Call::EpAssignedNodeGetOperatorType, node)?,
                    });
                }
            }
        }
        Ok(nodes)
    }

    /// # Safety
    /// `F` is the call's signature.
    unsafe fn function<F: Copy>(self, call: Call) -> F {
        // SAFETY: the caller's promise, and the table holds function pointers.
        unsafe { *ptr::from_ref(&self.0[call as usize]).cast() }
    }

    /// # Safety
    /// The call takes `owner`, and gives a list of handles and its length.
    unsafe fn list(self, call: Call, owner: Handle) -> Result<Vec<Handle>> {
        type List =
            unsafe extern "system" fn(Handle, *mut *const Handle, *mut usize) -> OrtStatusPtr;
        let (mut first, mut count) = (ptr::null(), 0);
        // SAFETY: the caller's promise.
        unsafe {
            check(self.function::<List>(call)(owner, &mut first, &mut count))?;
            Ok((0..count).map(|index| *first.add(index)).collect())
        }
    }

    /// # Safety
    /// The call takes `owner`, and gives a string.
    unsafe fn text(self, call: Call, owner: Handle) -> Result<String> {
        type Get = unsafe extern "system" fn(Handle, *mut Text) -> OrtStatusPtr;
        let mut text = ptr::null();
        // SAFETY: the caller's promise.
        unsafe {
            check(self.function::<Get>(call)(owner, &mut text))?;
            Ok(copy(text))
        }
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn copy(text: Text) -> String {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

/// A provider's settings, by name.
pub(crate) struct Options(pub(crate) Vec<(&'static CStr, CString)>);

impl Options {
    /// The names, and the values.
    pub(crate) fn pointers(&self) -> (Vec<Text>, Vec<Text>) {
        self.0.iter().map(|(key, value)| (key.as_ptr(), value.as_ptr())).unzip()
    }
}
