//! What a bridge asks of Linux and its allocator. Elsewhere it does without.
#![allow(unsafe_code, reason = "std has none of these calls")]

/// A thread, as the kernel knows it.
#[derive(Clone, Copy)]
pub struct ThreadId(#[cfg(target_os = "linux")] libc::id_t);

impl ThreadId {
    pub fn current() -> Self {
        Self(
            #[cfg(target_os = "linux")]
            // SAFETY: it takes nothing and cannot fail.
            unsafe {
                libc::gettid() as libc::id_t
            },
        )
    }

    /// From now on, the thread gets only the time that others leave.
    pub fn demote(self) {
        #[cfg(target_os = "linux")]
        // SAFETY: it takes plain numbers.
        unsafe {
            libc::setpriority(libc::PRIO_PROCESS, self.0, 19);
        }
    }
}

/// glibc reserves 64 MiB of addresses for each thread, which would use up a limit on them.
pub fn spare_address_space() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `limit` is plain numbers and outlives the call, and mallopt locks what it changes.
    unsafe {
        let mut limit: libc::rlimit = std::mem::zeroed();
        if libc::getrlimit(libc::RLIMIT_AS, &mut limit) == 0
            && limit.rlim_cur != libc::RLIM_INFINITY
        {
            libc::mallopt(libc::M_ARENA_MAX, 4);
        }
    }
}
