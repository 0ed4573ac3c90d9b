package strategy

// Numbering gives keys the numbers that a learner knows them by. The zero value is ready to use.
type Numbering[Key comparable] map[Key]int32

// Of returns a key's number.
func (n *Numbering[Key]) Of(key Key) int32 {
	number, ok := (*n)[key]
	if !ok {
		if *n == nil {
			*n = Numbering[Key]{}
		}
		number = int32(len(*n))
		(*n)[key] = number
	}
	return number
}
