# Each directory is one target, and includes only from the lines above its own.
foreach(directory
        base
        policy
        config
        yaml compile dns
        http
        store kernel sandbox
        ipc
        client
        cmd/osh cmd/osh-load cmd/oshd cmd/osh-init cmd/osh-proxy)
    add_subdirectory(${directory})
endforeach()
