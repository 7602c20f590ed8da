//! Supervising, confining, watching and previewing processes.
