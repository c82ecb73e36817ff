//! The example hosts in Node and Python, beside the native one. `docs/development.md` says what to install.

mod comparison;
mod host;
mod native;
mod recovery;
mod scenario;
mod toy_cloud;
mod wire;

/// Makes one test for each example host out of each function that takes a [`host::Host`].
macro_rules! for_each_host {
    ($($test:ident),+ $(,)?) => {
        $(mod $test {
            #[test]
            fn node() {
                super::$test(crate::host::Host::node());
            }

            #[test]
            fn python() {
                super::$test(crate::host::Host::python());
            }
        })+
    };
}
use for_each_host;
