//! Which period it is, by a clock that may jump.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use crate::clock;
use crate::settings::Period;

/// A clock may be corrected by this much without counting as a jump.
const SLACK: Duration = Duration::from_secs(3600);

pub struct Calendar {
    period: Period,
    began: Reading,
}

/// The two clocks at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    wall: Duration,
    steady: Duration,
}

/// What to do with a count.
#[derive(Debug, PartialEq, Eq)]
pub enum Turn {
    Keep,
    /// Its period is over, and the present one began on this day.
    Renew(Date),
    /// Its period is over only by a clock that has jumped ahead.
    Distrust,
    /// Its period has not begun.
    Refuse,
}

impl Reading {
    pub fn now() -> Self {
        Self {
            wall: clock::unix_time(),
            steady: clock::steady(),
        }
    }
}

impl Calendar {
    /// Believes the clock as it is at `began`, since nothing says better.
    pub fn new(period: Period, began: Reading) -> Self {
        Self { period, began }
    }

    /// For a count of the period that began on `since`.
    pub fn turn(&self, since: Date, now: Reading) -> Turn {
        let expected = self.began.wall + now.steady.saturating_sub(self.began.steady);
        let trusted = self.first_day(now.wall.min(expected + SLACK));
        if self.first_day(now.wall + SLACK) < since {
            Turn::Refuse
        } else if trusted > since {
            Turn::Renew(trusted)
        } else if self.first_day(now.wall) > since {
            Turn::Distrust
        } else {
            Turn::Keep
        }
    }

    fn first_day(&self, time: Duration) -> Date {
        let time = Timestamp::from_second(time.as_secs().cast_signed());
        let date = Offset::UTC
            .to_datetime(time.unwrap_or(Timestamp::MAX))
            .date();
        match self.period {
            Period::Day => date,
            Period::Month => date.first_of_month(),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    /// 28 February 2028, at noon. It is a leap year.
    const NOON: u64 = 1_835_352_000;

    fn turn(period: Period, since: Date, wall_minutes: i64, steady_minutes: u64) -> Turn {
        let reading = |wall: i64, steady| Reading {
            wall: Duration::from_secs(NOON.saturating_add_signed(60 * wall)),
            steady: Duration::from_mins(steady),
        };
        Calendar::new(period, reading(0, 0)).turn(since, reading(wall_minutes, steady_minutes))
    }

    #[test]
    fn a_count_is_renewed_at_midnight_or_on_the_first() {
        let after = |period, since, minutes: u64| turn(period, since, minutes as i64, minutes);
        let (today, month) = (date(2028, 2, 28), date(2028, 2, 1));
        assert_eq!(after(Period::Day, today, 719), Turn::Keep);
        assert_eq!(
            after(Period::Day, today, 720),
            Turn::Renew(date(2028, 2, 29))
        );
        assert_eq!(after(Period::Month, month, 2159), Turn::Keep);
        assert_eq!(
            after(Period::Month, month, 2160),
            Turn::Renew(date(2028, 3, 1))
        );
    }

    #[test]
    fn no_jump_of_the_clock_renews_a_count() {
        let today = date(2028, 2, 28);
        assert_eq!(turn(Period::Day, today, 500_000, 5), Turn::Distrust);
        assert_eq!(turn(Period::Day, today, -1440, 5), Turn::Refuse);
        // Set back a little just after midnight.
        assert_eq!(turn(Period::Day, date(2028, 2, 29), 715, 721), Turn::Keep);
        // Real time still renews it, one period at a time.
        assert_eq!(
            turn(Period::Day, today, 500_000, 720),
            Turn::Renew(date(2028, 2, 29))
        );
    }
}
