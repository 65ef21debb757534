package delivery

import (
	"time"

	"golang.org/x/time/rate"
)

// A pace is a destination's rate limit. The zero value has no limit.
type pace struct {
	perSecond float64
	limiter   *rate.Limiter
}

// set changes the limit. As many attempts as the limit allows within burst may start at once.
func (p *pace) set(perSecond float64, burst time.Duration) {
	if perSecond == p.perSecond {
		return
	}
	p.perSecond, p.limiter = perSecond, nil
	if perSecond > 0 {
		p.limiter = rate.NewLimiter(rate.Limit(perSecond), max(int(perSecond*burst.Seconds()), 1))
	}
}

// admit returns how many of the wanted attempts may start now. If none may, it returns how long to wait.
func (p *pace) admit(wanted int) (room int, wait time.Duration) {
	if p.limiter == nil {
		return wanted, 0
	}
	tokens := p.limiter.Tokens()
	if tokens < 1 {
		return 0, time.Duration((1-tokens)/p.perSecond*float64(time.Second)) + time.Microsecond
	}
	return min(wanted, int(tokens)), 0
}

// count records that an attempt starts.
func (p *pace) count() {
	if p.limiter != nil {
		p.limiter.Reserve()
	}
}
