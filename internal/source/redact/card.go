package redact

import (
	"bytes"
	"strings"
)

// The lengths that a card number can have. Below, a group is digits with nothing between them, and
// a run is groups with only separators between them, as in "4242 4242, 4242-4242".
const (
	minCardDigits = 13
	maxCardDigits = 19
)

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func countDigits(text string) (count int) {
	for i := range len(text) {
		if isDigit(text[i]) {
			count++
		}
	}
	return count
}

// mayHoldCard reports whether a body, JSON or a form, has enough digits close together for a card
// number. It is a quick first look: it can report true for a body with no card, but never false for
// a body with one.
func mayHoldCard(body []byte) bool {
	if bytes.IndexByte(body, '\\') >= 0 {
		return hasCloseDigits(body) // any byte can be a part of a JSON escape
	}
	// Only a long stretch of bytes that can be in a run is worth counting. Looking for one from the far
	// end of each window skips most of a body.
	for start := 0; start+minCardDigits <= len(body); {
		end := start + minCardDigits
		from := end
		for from > start && canBeInRun[body[from-1]] {
			from--
		}
		if from > start {
			start = from
			continue
		}
		for end < len(body) && canBeInRun[body[end]] {
			end++
		}
		if hasCloseDigits(body[start:end]) {
			return true
		}
		start = end + 1
	}
	return false
}

// canBeInRun marks the digits, the separators, and the bytes of their escapes in a form.
var canBeInRun = func() (table [256]bool) {
	for _, c := range []byte("0123456789 +,.-%CDEcde") {
		table[c] = true
	}
	return table
}()

// hasCloseDigits gives the answer of [mayHoldCard] by looking at every byte.
func hasCloseDigits(body []byte) bool {
	digits := 0
	for i := 0; i < len(body) && digits < minCardDigits; i++ {
		switch c := body[i]; {
		case isDigit(c):
			digits++
		case c == '%' && i+2 < len(body) && continuesRun(body[i+1], body[i+2]):
			// Skip the escape, unless it ends in a digit. In JSON a % is no escape, so such
			// digits could be part of a card, and are left to be counted.
			if !isDigit(body[i+2]) {
				i += len("2C")
			}
		case c == '\\' && i+1 < len(body) && body[i+1] == 'u':
			digits++ // a JSON escape could stand for a digit
			i += len("u0020")
		case c != ' ' && c != '+' && c != ',' && c != '.' && c != '-':
			digits = 0
		}
	}
	return digits >= minCardDigits
}

// continuesRun reports whether a form's escape, given as its two hexadecimal digits, stands for a
// digit or a separator.
func continuesRun(high, low byte) bool {
	return high == '3' && isDigit(low) || high == '2' && strings.IndexByte("0CDEcde", low) >= 0
}

// maskCards masks each run of digits that has a card number in it, and passes that run to found.
// It masks the run whole, since an expiry date and a security code often follow the number.
func maskCards(text string, found func(run string)) string {
	var out strings.Builder
	done := 0
	for start := 0; start < len(text); start++ {
		if !isDigit(text[start]) {
			continue
		}
		end := endOfRun(text, start)
		if run := text[start:end]; holdsCard(run) {
			found(run)
			out.WriteString(text[done:start])
			out.WriteString(Mask)
			done = end
		}
		start = end
	}
	return out.String() + text[done:]
}

// endOfRun returns where the run that begins at start ends. Its groups may have up to three
// separators between them, as a transcriber writes them.
func endOfRun(text string, start int) (end int) {
	const mostSeparators = 3
	end = start + 1
	for i := end; i < len(text) && i-end <= mostSeparators; i++ {
		if isDigit(text[i]) {
			end = i + 1
		} else if strings.IndexByte(" ,.-", text[i]) < 0 {
			break
		}
	}
	return end
}

// holdsCard reports whether a card number starts at any group of the run.
func holdsCard(run string) bool {
	for start := 0; start <= len(run)-minCardDigits; start++ {
		if isDigit(run[start]) && (start == 0 || !isDigit(run[start-1])) && startsWithCard(run[start:]) {
			return true
		}
	}
	return false
}

// startsWithCard reports whether the run starts with a card number. The number must end where a
// group ends, or else have 15 or 16 digits, as nearly all cards do.
func startsWithCard(run string) bool {
	digits := make([]byte, 0, maxCardDigits)
	for i := 0; i < len(run) && len(digits) < maxCardDigits; i++ {
		if !isDigit(run[i]) {
			continue
		}
		digits = append(digits, run[i]-'0')
		endsGroup := i+1 == len(run) || !isDigit(run[i+1])
		if len(digits) >= minCardDigits && (endsGroup || len(digits) == 15 || len(digits) == 16) && isCardNumber(digits) {
			return true
		}
	}
	return false
}

// isCardNumber checks the first digit, which for payment cards is 2 to 6, and the Luhn sum.
func isCardNumber(digits []byte) bool {
	if digits[0] < 2 || digits[0] > 6 {
		return false
	}
	sum := 0
	for i, digit := range digits {
		if (len(digits)-i)%2 == 0 {
			digit = digit*2/10 + digit*2%10 // the sum of the digits of its double
		}
		sum += int(digit)
	}
	return sum%10 == 0
}
