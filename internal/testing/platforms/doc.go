// Package platforms has only tests: generated packages must build for every
// supported system, and give right results on emulated processors.
package platforms
