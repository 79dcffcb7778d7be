//! Gives back the memory that only opening models needed. Without Linux, it does nothing.

/// Returns freed heap to the system. It holds the allocator's locks, so it is for the start alone.
#[allow(unsafe_code, reason = "the standard library has no such call")]
pub(super) fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Unmaps the code and constants of this program and of ONNX Runtime, most of which is parsers
/// and optimisers. They stay in the kernel's file cache, from where a use brings each page back.
#[allow(unsafe_code, reason = "the standard library has no such call")]
pub(super) fn unmap_code() {
    #[cfg(target_os = "linux")]
    if let (Ok(maps), Ok(program)) = (std::fs::read("/proc/self/maps"), std::env::current_exe()) {
        let (maps, program) = (String::from_utf8_lossy(&maps), program.to_string_lossy());
        for (start, len) in maps.lines().filter_map(|line| unwritten(line, &program)) {
            // SAFETY: neither file is ever unloaded, and these pages equal the file's, so they
            // read the same afterwards.
            unsafe { libc::madvise(start as *mut _, len, libc::MADV_DONTNEED) };
        }
    }
}

/// The start and length of a line of `maps`, if it is one of ours that nothing has written to.
#[cfg(target_os = "linux")]
fn unwritten(line: &str, program: &str) -> Option<(usize, usize)> {
    let [range, access, offset, _device, _inode, path] =
        line.splitn(6, ' ').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let (path, hex) = (path.trim_start(), |text| {
        usize::from_str_radix(text, 16).ok()
    });
    let is_ours = path == program || path.rsplit('/').next()?.starts_with("libonnxruntime.so");
    // A later part that is read-only may hold addresses which the loader filled in.
    let is_unwritten = access == "r-xp" || access == "r--p" && hex(offset)? == 0;
    let (start, end) = range.split_once('-')?;
    let (start, end) = (hex(start)?, hex(end)?);
    (is_ours && is_unwritten).then_some((start, end - start))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_unwritten_pages_are_unmapped() {
        for (access_and_offset, path, wanted) in [
            ("r--p 00000000", "/my bin/sad-pt", true),
            ("r-xp 007cd000", "/my bin/sad-pt", true),
            ("r-xp 000a9000", "/lib/libonnxruntime.so.1.28.0", true),
            ("r--p 01f00000", "/my bin/sad-pt", false),
            ("rw-p 00000000", "/my bin/sad-pt", false),
            ("r-xp 00001000", "/lib/libcuda.so.1", false),
            ("r-xp 00000000", "", false),
        ] {
            let line = format!("1000-4000 {access_and_offset} fe:00 77      {path}");
            let found = unwritten(&line, "/my bin/sad-pt");
            assert_eq!(found, wanted.then_some((0x1000, 0x3000)), "{line}");
        }
    }
}
