//! Tells which files have changed, up to the very moment of asking. A library that hands events to a thread cannot.

pub use system::Watcher;

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::io;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    pub struct Watcher {
        events: OwnedFd,
        folders: HashMap<i32, PathBuf>,
    }

    impl Watcher {
        pub fn new() -> io::Result<Self> {
            Ok(Self { events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?, folders: HashMap::new() })
        }

        pub fn add(&mut self, folder: &Path) -> io::Result<()> {
            let changes = WatchFlags::CREATE | WatchFlags::MODIFY | WatchFlags::DELETE | WatchFlags::MOVE;
            self.folders.insert(inotify::add_watch(&self.events, folder, changes)?, folder.to_owned());
            Ok(())
        }

        /// `None` if there were too many to remember.
        pub fn take(&mut self) -> io::Result<Option<Vec<PathBuf>>> {
            let (mut buffer, mut paths) = ([MaybeUninit::uninit(); 8192], Some(Vec::new()));
            let mut events = inotify::Reader::new(&self.events, &mut buffer);
            loop {
                let event = match events.next() {
                    Err(Errno::AGAIN) => return Ok(paths),
                    event => event?,
                };
                paths.take_if(|_| event.events().contains(ReadFlags::QUEUE_OVERFLOW));
                if let (Some(paths), Some(folder), Some(name)) =
                    (&mut paths, self.folders.get(&event.wd()), event.file_name())
                {
                    paths.push(folder.join(&*name.to_string_lossy()));
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::path::{Path, PathBuf};

    pub enum Watcher {}

    impl Watcher {
        pub fn new() -> io::Result<Self> {
            Err(io::Error::other("a server with [store] needs Linux"))
        }

        pub fn add(&mut self, _: &Path) -> io::Result<()> {
            match *self {}
        }

        pub fn take(&mut self) -> io::Result<Option<Vec<PathBuf>>> {
            match *self {}
        }
    }
}
