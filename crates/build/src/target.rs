//! What a runner can be built for when no device is there to ask.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildTarget {
    /// Phones. Also spelt `android`.
    Arm64Android,
    /// Android emulators on Intel and AMD machines.
    X64Android,
    Arm64Linux,
    /// With AVX2.
    X64Linux,
}

impl BuildTarget {
    const ALL: [Self; 4] = [Self::Arm64Android, Self::X64Android, Self::Arm64Linux, Self::X64Linux];

    pub fn triple(&self) -> &'static str {
        match self {
            Self::Arm64Android => "aarch64-linux-android",
            Self::X64Android => "x86_64-linux-android",
            Self::Arm64Linux => "aarch64-unknown-linux-gnu",
            Self::X64Linux => "x86_64-unknown-linux-gnu",
        }
    }
}

impl FromStr for BuildTarget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase();
        if name == "android" {
            return Ok(Self::Arm64Android);
        }
        Self::ALL.into_iter().find(|target| target.triple() == name).ok_or_else(|| {
            format!("choose from android, {}", Self::ALL.map(|target| target.triple()).join(", "))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn android_means_arm64_and_a_32_bit_target_is_refused_with_the_choices() {
        assert_eq!("Android".parse(), Ok(BuildTarget::Arm64Android));
        for target in BuildTarget::ALL {
            assert_eq!(target.triple().parse(), Ok(target));
        }
        let refusal = "armv7-linux-androideabi".parse::<BuildTarget>().unwrap_err();
        assert!(refusal.contains("android, aarch64-linux-android, x86_64"), "{refusal}");
    }
}
