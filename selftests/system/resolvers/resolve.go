// Usage: resolve_go NAME... Prints a line of addresses for each, from Go's own resolver.
package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"strings"
)

func main() {
	for _, name := range os.Args[1:] {
		addresses, err := net.LookupHost(name)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(strings.Join(addresses, " "))
	}
}
