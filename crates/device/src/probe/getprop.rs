//! Reads Android's system properties.

use std::collections::BTreeMap;

/// `ro.hardware` of the SDK's emulators, Cuttlefish and Genymotion.
const EMULATOR_HARDWARE: [&str; 4] = ["goldfish", "ranchu", "cutf_cvm", "vbox86"];

/// An update of Android, or of the vendor's drivers, changes at least one of these.
const BUILD_KEYS: [&str; 8] = [
    "ro.build.fingerprint",
    "ro.build.id",
    "ro.build.version.incremental",
    "ro.build.version.release",
    "ro.build.version.sdk",
    "ro.build.version.security_patch",
    "ro.odm.build.fingerprint",
    "ro.vendor.build.fingerprint",
];

/// Where makers keep the name on the box, since `ro.product.model` is mostly a code such as PKR110.
const MARKET_NAME_KEYS: [&str; 13] = [
    // Xiaomi.
    "ro.product.marketname",
    "ro.product.vendor.marketname",
    "ro.product.odm.marketname",
    // OPPO, OnePlus and realme. The first is in English.
    "ro.vendor.oplus.market.enname",
    "ro.vendor.oplus.market.name",
    "ro.oppo.market.name",
    "ro.vivo.market.name",
    // Honor and Huawei.
    "ro.config.marketing_name",
    "ro.asus.product.mkt_name",
    // Sony, Nothing, ZTE and Tecno.
    "ro.semc.product.name",
    "ro.product.brand_device_name",
    "ro.vendor.product.ztename",
    "ro.product.tran.device.name.default",
];

/// A device's id rests on these, and stored results know it by that id: the list must never change.
const ID_NAME_KEYS: [&str; 3] =
    ["ro.product.marketname", "ro.vendor.oplus.market.name", "ro.product.model"];

pub(super) struct Properties<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Properties<'a> {
    /// Values that span lines are left out: none of them says what the device is.
    pub(super) fn parse(text: &'a str) -> Self {
        let pair =
            |line: &'a str| line.trim().strip_prefix('[')?.strip_suffix(']')?.split_once("]: [");
        Self(text.lines().filter_map(pair).collect())
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a str> {
        let value = self.0.get(key)?.trim();
        (!value.is_empty() && !value.eq_ignore_ascii_case("unknown")).then_some(value)
    }

    /// `None` if the device is not Android.
    pub(super) fn api_level(&self) -> Option<u32> {
        self.get("ro.build.version.sdk")?.parse().ok()
    }

    pub(super) fn builds(&self) -> impl Iterator<Item = &'a str> {
        BUILD_KEYS.map(|key| self.get(key).unwrap_or_default()).into_iter()
    }

    /// Samsung has no property, only a line among its `features`. The name in its settings would not
    /// do, as that is the owner's to change.
    pub(super) fn name(&self, features: &str) -> Option<String> {
        let brand =
            features.split(['<', '>']).nth(2).map(str::trim).filter(|name| !name.is_empty());
        let market = MARKET_NAME_KEYS.into_iter().find_map(|key| self.get(key)).or(brand);
        let model = market.or(self.get("ro.product.model"))?;
        Some(with_maker(self.get("ro.product.manufacturer"), model))
    }

    pub(super) fn name_for_id(&self) -> Option<String> {
        let model = ID_NAME_KEYS.into_iter().find_map(|key| self.get(key))?;
        Some(with_maker(self.get("ro.product.manufacturer"), model))
    }

    /// `ro.board.platform` is no fallback: several chips share one platform name.
    pub(super) fn soc(&self) -> Option<String> {
        let maker = self
            .get("ro.soc.manufacturer")
            .map(|maker| if maker == "QTI" { "Qualcomm" } else { maker });
        Some(with_maker(maker, self.get("ro.soc.model")?))
    }

    /// From the system's ABI and not the kernel's: cheap phones run 32-bit Android on 64-bit cores.
    pub(super) fn arch(&self) -> Option<&'a str> {
        Some(match self.get("ro.product.cpu.abi")? {
            "arm64-v8a" => "aarch64",
            "armeabi-v7a" | "armeabi" => "arm",
            other => other,
        })
    }

    pub(super) fn is_emulator(&self) -> bool {
        ["ro.kernel.qemu", "ro.boot.qemu"].into_iter().any(|key| self.get(key) == Some("1"))
            || self.get("ro.hardware").is_some_and(|name| EMULATOR_HARDWARE.contains(&name))
            || self.get("ro.build.characteristics").is_some_and(|list| list.contains("emulator"))
    }
}

fn with_maker(maker: Option<&str>, model: &str) -> String {
    let Some(maker) =
        maker.filter(|maker| !model.to_lowercase().starts_with(&maker.to_lowercase()))
    else {
        return model.into();
    };
    let mut letters = maker.chars();
    let initial: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    format!("{initial}{} {model}", letters.as_str())
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_phone_is_named_by_maker_and_market_name_and_its_chip_is_never_guessed() {
        let phone = Properties::parse(
            "[persist.history]: [reboot,1\r\nreboot,2]\r\n[ro.product.manufacturer]: [acme]\r\n\
             [ro.product.marketname]: []\r\n[ro.product.model]: [Slab 9]\r\n\
             [ro.board.platform]: [mango]\r\n[ro.soc.model]: [unknown]\r\n",
        );
        assert_eq!((phone.name("").as_deref(), phone.soc()), (Some("Acme Slab 9"), None));

        for (dump, name, soc, level) in [
            (
                include_str!("../../tests/dumps/getprop-market-name.txt"),
                "Acme Slab 9 Pro",
                Some("Qualcomm SM9999"),
                35,
            ),
            (include_str!("../../tests/dumps/getprop-no-soc.txt"), "Acme A12", None, 30),
        ] {
            let phone = Properties::parse(dump);
            assert_eq!((phone.name("").as_deref(), phone.soc().as_deref()), (Some(name), soc));
            assert_eq!((phone.api_level(), phone.arch()), (Some(level), Some("aarch64")), "{name}");
            assert!(!phone.is_emulator(), "{name}");
        }
    }

    #[test]
    fn each_makers_market_name_is_found_and_leaves_the_name_for_the_id_alone() {
        let samsung =
            "  <SEC_FLOATING_FEATURE_SETTINGS_CONFIG_BRAND_NAME>Galaxy S25</SEC_FLOATING>";
        for (maker, line, features, name) in [
            ("OnePlus", "[ro.vendor.oplus.market.enname]: [OnePlus Ace 5]", "", "OnePlus Ace 5"),
            ("vivo", "[ro.vivo.market.name]: [iQOO 15]", "", "Vivo iQOO 15"),
            ("HONOR", "[ro.config.marketing_name]: [HONOR Magic7]", "", "HONOR Magic7"),
            ("samsung", "", samsung, "Samsung Galaxy S25"),
        ] {
            let text =
                format!("[ro.product.manufacturer]: [{maker}]\n[ro.product.model]: [X1]\n{line}");
            let phone = Properties::parse(&text);
            assert_eq!(phone.name(features).unwrap(), name);
            assert!(phone.name_for_id().unwrap().ends_with(" X1"));
        }
    }

    #[test]
    fn emulators_are_known_by_any_of_their_marks() {
        assert!(Properties::parse("[ro.boot.qemu]: [1]").is_emulator());
        assert!(Properties::parse("[ro.hardware]: [ranchu]").is_emulator());
        assert!(!Properties::parse("[ro.kernel.qemu]: [0]").is_emulator());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_value_is_read_back(value in "[A-Z\\[][ -~é]{0,20}[0-9\\]]") {
            let text = format!("[a]: [b]\n[key]: [{value}]\n");
            prop_assert_eq!(Properties::parse(&text).get("key"), Some(value.as_str()));
        }

        #[test]
        fn damaged_properties_give_no_empty_name(text in damaged(
            "[ro.product.manufacturer]: [ßé]\n[ro.product.model]: [Slab 9]\n\
             [ro.soc.manufacturer]: [QTI]\n[ro.soc.model]: [SM1]\n"
        )) {
            let phone = Properties::parse(&text);
            prop_assert!(phone.name("").into_iter().chain(phone.soc()).all(|name| !name.is_empty()));
        }
    }
}
