name: napari-psr-sci
display_name: PSR-SCI
visibility: public
icon: napari_psr_sci_data:icon.svg
categories: [Image Processing, IO, Measurement, Visualization]
contributions:
  commands:
    - id: napari-psr-sci.read
      title: Open a CASSI file or a spectral cube
      python_name: napari_psr_sci.plugin.reader:get_reader
    - id: napari-psr-sci.open_folder
      title: Open a folder of bands...
      python_name: napari_psr_sci.plugin.open_folder:open_folder
    - id: napari-psr-sci.write
      title: Save a spectral cube
      python_name: napari_psr_sci.plugin.writer:write_layer
    - id: napari-psr-sci.reconstruct
      title: Reconstruct
      python_name: napari_psr_sci.plugin.reconstruct.widget:ReconstructWidget
    - id: napari-psr-sci.spectrum
      title: Spectrum
      python_name: napari_psr_sci.plugin.spectrum.widget:SpectrumWidget
    - id: napari-psr-sci.simulate
      title: Simulate
      python_name: napari_psr_sci.plugin.simulate_widget:SimulateWidget
    - id: napari-psr-sci.calibrate
      title: Calibrate
      python_name: napari_psr_sci.plugin.calibrate.widget:CalibrateWidget
    - id: napari-psr-sci.adapt
      title: Adapt to my instrument
      python_name: napari_psr_sci.plugin.adapt_widget:AdaptWidget
    - id: napari-psr-sci.sample_chart
      title: Open the chart sample
      python_name: napari_psr_sci.plugin.samples:chart
    - id: napari-psr-sci.sample_cells
      title: Open the cells sample
      python_name: napari_psr_sci.plugin.samples:cells
    - id: napari-psr-sci.sample_stain
      title: Open the stain sample
      python_name: napari_psr_sci.plugin.samples:stain
    - id: napari-psr-sci.sample_rig
      title: Open the rig sample
      python_name: napari_psr_sci.plugin.samples:rig
    - id: napari-psr-sci.sample_toys
      title: Open the toys sample
      python_name: napari_psr_sci.plugin.samples:toys
    - id: napari-psr-sci.sample_fern
      title: Open the fern sample
      python_name: napari_psr_sci.plugin.samples:fern
    - id: napari-psr-sci.sample_dyes
      title: Open the dyes sample
      python_name: napari_psr_sci.plugin.samples:dyes
  readers:
    - command: napari-psr-sci.read
      filename_patterns:
        ["*.mat", "*.npz", "*.lsm", "*.ome.tif", "*.ome.tiff",
         "*.hdr", "*.raw", "*.img", "*.bsq", "*.bil", "*.bip"]
  menus:
    napari/file/io_utilities:
      - command: napari-psr-sci.open_folder
  writers:
    - command: napari-psr-sci.write
      display_name: OME-TIFF cube
      layer_types: [image]
      filename_extensions: [.ome.tif]
    - command: napari-psr-sci.write
      display_name: ENVI cube
      layer_types: [image]
      filename_extensions: [.hdr]
    - command: napari-psr-sci.write
      display_name: MATLAB cube
      layer_types: [image]
      filename_extensions: [.mat]
    - command: napari-psr-sci.write
      display_name: NumPy cube
      layer_types: [image]
      filename_extensions: [.npy]
  widgets:
    - command: napari-psr-sci.reconstruct
      display_name: Reconstruct
    - command: napari-psr-sci.spectrum
      display_name: Spectrum
    - command: napari-psr-sci.simulate
      display_name: Simulate
    - command: napari-psr-sci.calibrate
      display_name: Calibrate
    - command: napari-psr-sci.adapt
      display_name: Adapt to my instrument
  sample_data:
    - command: napari-psr-sci.sample_chart
      key: chart
      display_name: "Colour chart"
    - command: napari-psr-sci.sample_cells
      key: cells
      display_name: "Fluorescent cells"
    - command: napari-psr-sci.sample_stain
      key: stain
      display_name: "Bright-field stain"
    - command: napari-psr-sci.sample_rig
      key: rig
      display_name: "Raw frames of a home-built rig"
    - command: napari-psr-sci.sample_toys
      key: toys
      display_name: "Real capture: toys, 28 bands (Meng et al.; 2 MB download)"
    - command: napari-psr-sci.sample_fern
      key: fern
      display_name: "Real capture: fern root, 24 bands (Meng et al.; 4 MB download)"
    - command: napari-psr-sci.sample_dyes
      key: dyes
      display_name: "Lambda stack: five dyes (Malacrida, Vallmitjana; 3 MB download)"
