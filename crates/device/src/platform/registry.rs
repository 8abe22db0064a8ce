//! What Windows's registry says of this machine.

use std::ptr;

use windows_sys::Win32::Foundation::ERROR_SUCCESS;
use windows_sys::Win32::System::Registry::{
    HKEY_LOCAL_MACHINE, REG_ROUTINE_FLAGS, RRF_RT_REG_QWORD, RRF_RT_REG_SZ, RegGetValueW,
};

use super::ArmIds;

const FIRST_CORE: &str = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0";

/// Several times the longest name of a CPU.
const VALUE_BYTES: u32 = 1024;

/// sysinfo has none on Arm.
pub(crate) fn cpu_name() -> Option<String> {
    text(FIRST_CORE, "ProcessorNameString")
}

pub(crate) fn machine_id() -> Option<String> {
    text(r"SOFTWARE\Microsoft\Cryptography", "MachineGuid")
}

/// Each register is named after its encoding. An x64 program under emulation can read them too, but
/// can't use what they list.
pub(crate) fn arm_ids() -> Option<ArmIds> {
    let register = |name| {
        Some(u64::from_le_bytes(value(FIRST_CORE, name, RRF_RT_REG_QWORD)?.try_into().ok()?))
    };
    let instructions = [register("CP 4030")?, register("CP 4031")?];
    cfg!(target_arch = "aarch64")
        .then_some(ArmIds { processor: register("CP 4020")?, instructions })
}

fn text(key: &str, name: &str) -> Option<String> {
    let bytes = value(key, name, RRF_RT_REG_SZ)?;
    let units = bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair));
    let text = String::from_utf16_lossy(&units.take_while(|&unit| unit != 0).collect::<Vec<_>>());
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn value(key: &str, name: &str, kind: REG_ROUTINE_FLAGS) -> Option<Vec<u8>> {
    let [key, name] = [key, name].map(|text| text.encode_utf16().chain([0]).collect::<Vec<_>>());
    let (mut bytes, mut size) = (vec![0_u8; VALUE_BYTES as usize], VALUE_BYTES);
    // SAFETY: both names end in a zero, and `bytes` has room for `size` bytes.
    let status = unsafe {
        let (key, name, data) = (key.as_ptr(), name.as_ptr(), bytes.as_mut_ptr().cast());
        RegGetValueW(HKEY_LOCAL_MACHINE, key, name, kind, ptr::null_mut(), data, &mut size)
    };
    bytes.truncate(size as usize);
    (status == ERROR_SUCCESS).then_some(bytes)
}
