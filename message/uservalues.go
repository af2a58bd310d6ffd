package message

import "slices"

// A userValue keeps a string or []byte key as a copy in name, so that neither form
// allocates, and any other key in key.
type userValue struct {
	key   any
	name  []byte
	value any
}

// textKey stands in userValue.key for a key that is in name.
type textKey struct{}

func splitKey(key any) (_ any, name string) {
	switch text := key.(type) {
	case string:
		return textKey{}, text
	case []byte:
		return textKey{}, asString(text)
	}
	return key, ""
}

func (req *Request) userValueIndex(key any, name string) int {
	for i := range req.userValues {
		if entry := &req.userValues[i]; string(entry.name) == name && entry.key == key {
			return i
		}
	}
	return -1
}

func (req *Request) userValue(key any, name string) any {
	if i := req.userValueIndex(key, name); i >= 0 {
		return req.userValues[i].value
	}
	return nil
}

func (req *Request) setUserValue(key any, name string, value any) {
	if i := req.userValueIndex(key, name); i >= 0 {
		req.userValues[i].value = value
	} else if value != nil {
		n := len(req.userValues)
		req.userValues = slices.Grow(req.userValues, 1)[:n+1] // with the name buffer of its last use
		entry := &req.userValues[n]
		entry.key, entry.value = key, value
		assign(&entry.name, name)
	}
}

func (req *Request) removeUserValue(key any, name string) {
	if i := req.userValueIndex(key, name); i >= 0 {
		values, last := req.userValues, len(req.userValues)-1
		buffer := values[i].name
		copy(values[i:], values[i+1:])
		values[last] = userValue{name: buffer}
		req.userValues = values[:last]
	}
}

// SetUserValue stores value under key until the request is reset, which closes it if
// it is an io.Closer. The key is comparable, or a []byte, which counts as its string.
func (req *Request) SetUserValue(key, value any) {
	key, name := splitKey(key)
	req.setUserValue(key, name, value)
}

// SetUserValueBytes is SetUserValue with the key as bytes.
func (req *Request) SetUserValueBytes(key []byte, value any) {
	req.setUserValue(textKey{}, asString(key), value)
}

// UserValue returns the value stored under key, or nil.
func (req *Request) UserValue(key any) any { return req.userValue(splitKey(key)) }

// UserValueBytes is UserValue with the key as bytes.
func (req *Request) UserValueBytes(key []byte) any { return req.userValue(textKey{}, asString(key)) }

// RemoveUserValue removes the value stored under key, and does not close it.
func (req *Request) RemoveUserValue(key any) { req.removeUserValue(splitKey(key)) }

// RemoveUserValueBytes is RemoveUserValue with the key as bytes.
func (req *Request) RemoveUserValueBytes(key []byte) { req.removeUserValue(textKey{}, asString(key)) }

// VisitUserValues calls visitor for each value whose key is text. The key is borrowed.
func (req *Request) VisitUserValues(visitor func([]byte, any)) {
	for i := 0; i < len(req.userValues); i++ { //nolint:intrange // visitor may remove values
		if entry := &req.userValues[i]; entry.key == (textKey{}) {
			visitor(slices.Clip(entry.name), entry.value)
		}
	}
}

// VisitUserValuesAll calls visitor for each key and value. A key that is text comes as a string.
func (req *Request) VisitUserValuesAll(visitor func(any, any)) {
	for i := 0; i < len(req.userValues); i++ { //nolint:intrange // visitor may remove values
		if entry := &req.userValues[i]; entry.key == (textKey{}) {
			visitor(string(entry.name), entry.value)
		} else {
			visitor(entry.key, entry.value)
		}
	}
}

// ResetUserValues removes all values, and closes those that are io.Closers. The
// latest goes first, so that its Close still finds the values it was built on.
func (req *Request) ResetUserValues() {
	for len(req.userValues) > 0 {
		last := len(req.userValues) - 1
		entry := &req.userValues[last]
		value := entry.value
		entry.key, entry.value = nil, nil
		req.userValues = req.userValues[:last]
		closeIfCloser(value)
	}
}
