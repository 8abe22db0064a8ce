use pocketbench_device::{State, list};
use pocketbench_protocol::Backend;
use pocketbench_results::Connection;

use super::*;

fn serials(selector: Selector) -> anyhow::Result<Vec<String>> {
    Ok(select(&selector, &scratch())?
        .iter()
        .map(|device| device.serial().unwrap().into())
        .collect())
}

#[test]
fn the_only_device_is_chosen_and_named_as_linux() {
    with_phones(1, &[], || {
        assert_eq!(serials(Selector::Attached).unwrap(), [FIRST]);
        let (phone, host) = (phone(), Device::host(&scratch()).unwrap());
        let (phone, host) = (phone.profile(), host.profile());
        assert!(phone.name.starts_with("Linux device ("), "{phone:?}");
        assert_eq!(
            (phone.os.as_deref().unwrap(), phone.connection),
            ("Linux (virtual phone)", Connection::Adb)
        );
        assert_eq!((&phone.arch, phone.cores), (&host.arch, host.cores));
        assert_eq!(
            (&phone.cpu_features, phone.memory_bytes),
            (&host.cpu_features, host.memory_bytes)
        );
        assert_ne!(phone.id, host.id);
    });
}

#[test]
fn no_device_is_an_error_but_an_empty_list() {
    with_phones(0, &[], || {
        for selector in [Selector::Attached, Selector::All, Selector::Serial("X".into())] {
            assert_refused(serials(selector), &["no device is attached", "USB debugging"]);
        }
        assert!(list(&scratch()).unwrap().is_empty());
    });
}

#[test]
fn a_missing_adb_is_named() {
    with_phones(0, &[("ADB", "/absent/adb")], || {
        assert_refused(serials(Selector::All), &["ADB is set to /absent/adb"]);
    });
}

#[test]
fn several_devices_need_a_choice() {
    with_phones(2, &[], || {
        assert_refused(serials(Selector::Attached), &["several", FIRST, SECOND, "--device"]);
        assert_refused(serials(Selector::Serial("X1".into())), &["'X1'", FIRST, SECOND]);
        assert_eq!(serials(Selector::All).unwrap(), [FIRST, SECOND]);
    });
}

#[test]
fn android_serial_makes_the_choice_unless_a_serial_is_given() {
    with_phones(2, &[("ANDROID_SERIAL", SECOND)], || {
        assert_eq!(serials(Selector::Attached).unwrap(), [SECOND]);
        assert_eq!(serials(Selector::Serial(FIRST.into())).unwrap(), [FIRST]);
    });
}

#[test]
fn a_phone_that_adb_lists_twice_is_one_phone() {
    with_phones(1, &[], || {
        play_android(34, "arm64-v8a");
        shell("adb connect 127.0.0.2:555");
        assert_eq!(list(&scratch()).unwrap().len(), 2);
        assert_eq!(serials(Selector::All).unwrap().len(), 1);
        assert_eq!(serials(Selector::Attached).unwrap().len(), 1);
    });
}

#[test]
fn an_offline_device_is_listed_with_its_remedy() {
    with_phones(1, &[], || {
        shell(
            "kill -9 $(toybox pidof adbd); timeout 30 sh -c 'until adb devices | grep offline; do sleep 0.1; done'",
        );
        let (listing, _) = list(&scratch()).unwrap().remove(0);
        assert_eq!((listing.state, listing.profile), (State::Offline, None));
        assert_refused(serials(Selector::Attached), &[&listing.problem.unwrap(), "adb reconnect"]);
    });
}

#[test]
fn a_32_bit_phone_is_listed_with_its_problem() {
    with_phones(1, &[], || {
        play_android(34, "armeabi-v7a");
        let (listing, _) = list(&scratch()).unwrap().remove(0);
        assert_eq!(listing.profile.unwrap().name, "Acme Slab");
        assert!(listing.problem.unwrap().contains("32-bit"));
        assert_refused(phone().find_runner(&"toy".parse().unwrap(), &Backend::cpu()), &["32-bit"]);
    });
}
