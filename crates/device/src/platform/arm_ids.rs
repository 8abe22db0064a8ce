//! An Arm CPU's features, from its ID registers. Windows copies those into the registry, and Rust's
//! own detection there knows nothing of fp16, i8mm or bf16.

#[derive(Clone, Copy)]
pub(crate) struct ArmIds {
    /// ID_AA64PFR0_EL1.
    pub processor: u64,
    /// ID_AA64ISAR0_EL1 and ID_AA64ISAR1_EL1.
    pub instructions: [u64; 2],
}

impl ArmIds {
    /// The vector features, as Linux spells them. SVE and SME are left out, as a register doesn't
    /// say whether the system has turned them on.
    pub(crate) fn features(self) -> Vec<(&'static str, bool)> {
        let field = |register: u64, bit: u32| register >> bit & 0xf;
        let (simd, [first, second]) = (field(self.processor, 20), self.instructions);
        vec![
            ("asimd", simd != 0xf),
            ("asimdrdm", field(first, 28) > 0),
            ("asimdhp", simd == 1),
            ("asimddp", field(first, 44) > 0),
            ("asimdfhm", field(first, 48) > 0),
            ("i8mm", field(second, 52) > 0),
            ("bf16", field(second, 44) > 0),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_feature_comes_from_its_own_field() {
        let names = |processor, instructions| {
            let features = ArmIds { processor, instructions }.features().into_iter();
            features.filter(|(_, has)| *has).map(|(name, _)| name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(names(0x2222, [0x11120, 0]), "asimd");
        assert_eq!(names(0x11_0000, [0x1000_1000_0000, 0]), "asimd asimdrdm asimdhp asimddp");
        assert_eq!(names(0xff_0000, [1 << 48, 1 << 52]), "asimdfhm i8mm");
        assert_eq!(names(0xff_0000, [0, 2 << 44]), "bf16");
    }
}
