module example.com/sound

go 1.26.0

require github.com/tphakala/go-wav v1.1.1
